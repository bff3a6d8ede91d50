from rainfront.products.series.json_text import *  # noqa: F403
