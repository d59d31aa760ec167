"""wcrt. The interface is the `wcrt` command and its JSON; every module here is private and may change."""
