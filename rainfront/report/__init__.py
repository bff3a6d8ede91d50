"""The results of `rainfront evaluate` as tables, maps and a page."""
