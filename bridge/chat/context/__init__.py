"""What goes to the model with a prompt: what the user attaches or mentions, where they are, and what they have changed.

A chip is made by the same code as the attachment that it stands for, so it cannot say anything else.
"""
