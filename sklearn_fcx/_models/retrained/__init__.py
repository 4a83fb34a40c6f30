"""The models that stand for next month's: refits on resampled rows, or those that the user gives."""
