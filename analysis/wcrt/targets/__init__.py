"""Where a study runs: the emulated board, this machine, or a board over SSH."""
