"""From uploads to stored observations and frames."""
