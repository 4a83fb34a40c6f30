"""A few sets of changes that serve many people at once.

`actions` proposes them from people's own answers, `choosing` picks the best few, and `assigning`
gives each row the cheapest that works for it.
"""
