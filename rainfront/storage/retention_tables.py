"""The table in which retention keeps its marks."""
