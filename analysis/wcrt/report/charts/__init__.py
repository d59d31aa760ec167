"""The charts, as Altair objects."""
