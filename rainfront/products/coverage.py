from rainfront.products.series.coverage import *  # noqa: F403
