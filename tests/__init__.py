"""A regular package, so that it wins over any `tests` that another package installs."""
