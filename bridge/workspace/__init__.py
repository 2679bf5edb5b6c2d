"""The user's files: buffers, the one write path and the journal. It knows nothing of pi or chats."""
