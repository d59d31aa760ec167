"""Studies that choose their own runs: a hunt for the worst load, and a tuning against it."""
