from workers.trust.overview import *  # noqa: F403
