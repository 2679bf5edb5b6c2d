"""What pi changed in files: the steps, their review and undo, and what pi knows of them. It knows no process."""
