"""What a chat shows and asks: its transcript, questions, notices and composer. It knows no process and no file."""
