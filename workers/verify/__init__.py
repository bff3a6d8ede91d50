"""From settled frames to stored scores."""
