"""What users store, and how older files keep opening."""
