"""Frames in and out: what a table holds, and its rows as a candidate matrix."""
