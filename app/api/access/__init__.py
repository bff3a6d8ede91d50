"""Who may ask what, and how often. `guard.py` runs before every route."""
