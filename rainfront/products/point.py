from rainfront.products.series.one_point import *  # noqa: F403
from rainfront.products.series.steps import *  # noqa: F403
