"""The study that `make demo` runs."""
