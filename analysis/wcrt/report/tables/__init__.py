"""The tables that both the terminal and the page show."""
