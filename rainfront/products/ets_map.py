from rainfront.products.netcdf.ets_map import *  # noqa: F403
