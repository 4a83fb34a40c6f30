"""A mixed-integer program on a model that has been read, for answers with proofs."""
