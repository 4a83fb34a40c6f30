"""Ask a model about rows, whatever its library.

`profiling` finds out once what the model takes and returns. A `Model` then gives its scores and its
labels for any frame, and `scoring` turns those into margins for a search.
"""
