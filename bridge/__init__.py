"""A language server that puts the pi coding agent into editors."""

__version__ = "0.1.0"
