"""What every layer shares: runs, tables, distributions, units and errors."""
