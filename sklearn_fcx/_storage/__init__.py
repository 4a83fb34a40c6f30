"""What users store, and how older files keep opening.

`save` writes arrays and JSON into one safetensors file, with no pickle and no model. A file of an
earlier format is brought up to date by `migrations` as it is read.
"""
