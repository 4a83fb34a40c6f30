"""What every layer shares: features, grids, limits, the compiled program, cost and density.

It needs only NumPy and numba, and knows nothing of frames, rules or models.
"""
