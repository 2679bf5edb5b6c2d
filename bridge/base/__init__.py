"""Plumbing that every layer shares. It knows nothing of pi, chats or LSP."""
