"""Radar formats. Each module imports its library, so they are imported only when needed."""
