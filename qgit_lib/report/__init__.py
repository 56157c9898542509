"""Published figures, comparison tables, plots, and the running of notebooks into pages."""
