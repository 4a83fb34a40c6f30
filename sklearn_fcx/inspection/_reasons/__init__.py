"""Why a row is declined, whether or not anyone can change that.

`gains` measures what other people's values would add to the score. `moves` says whether the
person's steps can move a feature, and `reasons` puts both into one table.
"""
