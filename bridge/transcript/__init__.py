"""pi's events and entries as blocks, and blocks as patches and Markdown. No I/O."""
