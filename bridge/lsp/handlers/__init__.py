"""Handlers by feature. Importing this package fills the registry."""

from bridge.lsp.handlers import actions, chats, commands, configuration, documents, lenses, review

__all__ = ["actions", "chats", "commands", "configuration", "documents", "lenses", "review"]
