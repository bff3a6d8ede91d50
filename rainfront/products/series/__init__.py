"""The rain at places, step by step: as numbers, and as JSON, CSV and CoverageJSON."""
