"""A compiled best-first search of a model that is read.

It proves nothing, but finds good answers where the branch and bound runs out of work. `scan` scores
all single `moves` from a point at once, and `best_first` follows the most promising.
"""
