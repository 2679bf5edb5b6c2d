"""The sandbox, in which a command can do only what can be undone. docs/sandbox.md says what it allows.

`sandbox.py` is the way in. A chat's commands share the network and the processes of `namespaces.py`. Each gets its own
view of the files, which `mounts.py` works out from `survey.py` and `temp.py`. `held.py` takes back what no mount can
prevent. Everything here blocks: call it off the event loop.
"""
