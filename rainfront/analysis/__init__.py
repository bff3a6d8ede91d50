"""From gauges and radar together to frames."""
