"""Text such as "debt / income <= 0.4", and the other ways to give a value for each row."""
