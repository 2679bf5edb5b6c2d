"""How a server outlives its editor, and how the next editor gets to it.

An editor kills the process that it has started, with all below it. So the server leaves that tree at once (`link.py`),
and keeps the editor's pipes: nothing relays. When the editor goes during a run, the server listens on a socket
(`listener.py`). The next `pi-bridge` for that workspace passes it the new editor's pipes, and exits (`visiting.py`).

All but the listener run before the heavy imports, and use little more than the standard library.
"""
