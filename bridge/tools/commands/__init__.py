"""Shell commands: whether and where each may run, what it runs with, and what it leaves running.

The companion starts the processes, so that they are inside whatever the user has put around pi. All is decided here.
`commands.py` is the way in. `approval.py` decides, from the facts of `assessment.py` and the rules of `matching.py`.
"""
