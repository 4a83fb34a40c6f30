"""The models that stand for next month's: refits on resampled rows, or those that the user gives.

`retraining` and `cloning` make the refits. `models` holds them, and counts how many accept a row.
"""
