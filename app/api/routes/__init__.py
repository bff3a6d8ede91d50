"""A module for each group of routes. `access/permissions.py` says who may call them."""
