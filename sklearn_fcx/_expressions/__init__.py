"""Text such as "debt / income <= 0.4", and the other ways to give a value for each row.

`parsing` checks the syntax, and `typing` turns it into a `tree` for one table. Three walks use
that tree: `evaluating` gives values in NumPy, `lowering` gives nodes of the compiled program, and
`saying` gives words.
"""
