"""Drive a board through kernels and variants, and bring the runs back."""
