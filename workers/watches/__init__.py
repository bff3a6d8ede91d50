"""Watches in the service: their editing, their evaluation, and their going blind."""
