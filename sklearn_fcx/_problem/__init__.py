"""The rules as one problem: choices, definitions and conditions."""
