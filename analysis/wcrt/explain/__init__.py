"""Where the time of the worst cycles went."""
