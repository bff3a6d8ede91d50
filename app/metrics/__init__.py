"""Prometheus metrics. All are read from SQL and Redis, so any API process gives the same."""
