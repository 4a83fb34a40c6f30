"""What stands between a row and an answer.

The row is explained again (`trials`) with one rule relaxed (`relaxing`) or one margin lowered
(`margins`). `why_not` lists all that would help, and `obstacles` words one of them for a letter.
"""
