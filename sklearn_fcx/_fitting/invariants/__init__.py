"""Learn what practically always holds in a table."""
