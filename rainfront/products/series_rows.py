from rainfront.products.series.csv_rows import *  # noqa: F403
