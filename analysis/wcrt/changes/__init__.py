"""What can be changed about a run. The board says what it offers, and this composes it."""
