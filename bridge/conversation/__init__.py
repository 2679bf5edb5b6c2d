"""Talking to one pi: its process, its session, its runs, and the order of what is sent. It knows no file or tool."""
