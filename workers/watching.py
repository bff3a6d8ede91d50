"""Evaluates a domain's watches."""

from workers.backend import Backend


def check_blindness(backend: Backend) -> None:
    """Called by the dispatcher about twice a second."""
