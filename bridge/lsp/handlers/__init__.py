"""Handlers by feature. Importing this package fills the registry."""

from bridge.lsp.handlers import actions, chats, commands, documents, lenses, lifecycle, review

__all__ = ["actions", "chats", "commands", "documents", "lenses", "lifecycle", "review"]
