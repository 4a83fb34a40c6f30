"""Learn what practically always holds in a table, such as a total that is the sum of its parts.

Each invariant becomes an ordinary rule. An answer keeps those that its own row keeps, if it can.
"""
