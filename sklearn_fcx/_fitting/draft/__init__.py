"""Read a first draft of the rules off a table.

`evidence` measures each column, `words` reads its name, and `deciding` turns both into a rule with
its reason. `source` prints the draft as Python, for the user to edit.
"""
