"""Frames in and out.

A `Schema` says what each column of the training table holds. A `Table` is some rows, both as a
frame and as a matrix of floats, and builds a frame in the user's own dtypes from any changed
matrix.
"""
