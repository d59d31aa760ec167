"""Results as sentences, and the terminal that prints them."""
