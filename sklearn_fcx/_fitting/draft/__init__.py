"""Read a first draft of the rules off a table."""
