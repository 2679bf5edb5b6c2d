"""Everything that knows pi: how to find and start it, its wire format and its files."""
