"""The steps of `fit`, apart from training the generator.

`fitting` runs them in order: it reads the table, tries and reads the model, learns the invariants
and the equations, and retrains. `result` is what it leaves. `sanity` and `ties` warn of a model or
a table that looks wrong.
"""
