"""The JSON of requests and replies. Where a route has few models, they stand beside it."""
