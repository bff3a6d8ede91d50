"""The busiest requests, answered from memory before the router."""
