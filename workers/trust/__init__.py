"""Which models a domain runs and serves: its candidates, and their review."""
