"""Branch and bound over boxes: the cheapest answer of a model that is read, with its proof."""
