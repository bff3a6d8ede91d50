"""Which model a domain should serve, judged by its live scores."""
