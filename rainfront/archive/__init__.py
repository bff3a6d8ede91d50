"""Many files as one stream of observations and frames, for the offline commands."""
