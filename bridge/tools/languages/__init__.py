"""What the editor's own language servers know, for pi: the problems that its edits bring, symbols, and renames.

A plugin only relays requests to them, and loads a closed file out of sight for that. `servers.py` is the way to them.
"""
