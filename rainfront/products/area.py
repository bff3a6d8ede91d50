from rainfront.products.series.area import *  # noqa: F403
