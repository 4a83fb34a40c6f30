"""Ask a model about rows, whatever its library."""
