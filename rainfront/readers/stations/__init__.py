"""Station data in tables: delimited text, JSON and BUFR."""
