"""The rules as one problem: choices, definitions and conditions.

A public rule declares what it says of all rows (`rule`, `facts`). For some rows, `bound_rules` then
gives the solvers their limits and their compiled program (`lowering`, `lowered`). `definitions` say
what becomes of each column, and `story` plays them in NumPy, for the last check and for all words.
"""
