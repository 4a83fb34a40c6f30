"""An `Explanation`, and its text, tables, HTML and JSON."""
