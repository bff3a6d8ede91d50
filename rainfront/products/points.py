from rainfront.products.series.many_points import *  # noqa: F403
