"""What users take away from a forecast: files, shapes, series and pictures."""
