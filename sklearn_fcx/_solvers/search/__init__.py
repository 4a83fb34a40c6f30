"""The general search, which needs nothing of a model but its scores.

It goes in `rounds`, with one call of the model in each. It tries single changes (`starts`), varies
the best candidates (`variations`), and takes back what an answer does not need (`trims`).
"""
