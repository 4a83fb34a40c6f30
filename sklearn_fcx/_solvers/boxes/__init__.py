"""Branch and bound over boxes: the cheapest answer of a model that is read, with its proof.

`statement` and `space` put the problem into flat arrays, and `step` runs the compiled search on
them. Read `branching` first: it says how the search works.
"""
