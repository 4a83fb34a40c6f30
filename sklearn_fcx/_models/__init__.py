"""The user's models.

`ask` calls a model, whatever its library. `read` turns its trees or weights into arrays, where that
is possible. `goals` say which scores count as a success, and `retrained` makes and holds the
refits.
"""
