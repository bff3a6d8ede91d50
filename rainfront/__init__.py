"""The field itself: grids, observations, frames, motion, scores, products and storage."""
