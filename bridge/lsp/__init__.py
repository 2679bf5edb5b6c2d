"""The language server. Only this layer knows pygls and lsprotocol; it converts, and makes one call."""
