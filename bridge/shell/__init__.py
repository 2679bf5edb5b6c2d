"""What a bash command would do, told from its text alone. It runs nothing, and knows nothing of pi or of chats."""
