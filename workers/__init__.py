"""The background jobs and the queue that runs them."""
