"""What `rainfront doctor` checks."""
