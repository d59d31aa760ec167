"""Figures, verdicts and comparisons."""
