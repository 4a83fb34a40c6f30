"""Read a fitted model's trees or weights, so that it can be scored without being asked."""
