"""What every layer shares: features, grids, limits, cost and density. NumPy and numba only."""
