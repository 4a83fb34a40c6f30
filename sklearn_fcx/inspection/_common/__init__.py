"""A few sets of changes that serve many people at once."""
