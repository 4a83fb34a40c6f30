"""The compiled search on a model that has been read."""
