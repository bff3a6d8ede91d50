"""Watches, their rules, and the life of an alert."""
