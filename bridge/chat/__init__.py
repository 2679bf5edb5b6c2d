"""A whole chat: the layers below wired together, its use cases, and the state that editors see. It knows no LSP."""
