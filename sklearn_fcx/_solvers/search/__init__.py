"""The general search, which needs nothing of a model but its scores."""
