from rainfront.products.netcdf import *  # noqa: F403
