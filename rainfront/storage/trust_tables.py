"""The tables of candidate models."""
