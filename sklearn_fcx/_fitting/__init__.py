"""The steps of `fit`, apart from training the generator."""
