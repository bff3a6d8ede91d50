"""The tables of watches and alerts."""
