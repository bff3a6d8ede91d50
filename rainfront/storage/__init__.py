"""What the service keeps: SQL tables, packed grids and the ring of recent frames."""
