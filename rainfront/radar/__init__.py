"""From radar scans to the rain of one step on a domain's grid."""
