"""The papers' experiments. They train networks for a long time, so `make bench` leaves them out."""
