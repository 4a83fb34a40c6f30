"""The user's model: asking it, and what counts as reaching the goal."""
