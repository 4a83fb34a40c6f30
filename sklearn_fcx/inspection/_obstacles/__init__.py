"""What stands between a row and an answer."""
