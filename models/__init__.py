"""Forecasters: past frames in, future frames out."""
