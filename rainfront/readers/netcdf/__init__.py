"""Rain in NetCDF: grids by the CF conventions, and gauges by OpenSense's."""
