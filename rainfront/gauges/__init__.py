"""From gauges' readings to minutes of rain, and from stations to a grid."""
