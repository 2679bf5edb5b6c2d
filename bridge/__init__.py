"""A language server that puts the pi coding agent into editors."""

__version__ = "0.1.0"
# Raised whenever a plugin comes to need something that an earlier server lacks. A server that names none has 1.
PROTOCOL_VERSION = 6
