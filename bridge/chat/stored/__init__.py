"""What is stored of each open chat, so that the next editor on its workspace has it after any exit.

`record.py` is the format, `folders.py` reads and writes it, and `keeper.py` keeps one chat's record up to date.
"""
