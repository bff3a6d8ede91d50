"""Files in, observations out. Code beyond this package knows no file format."""
