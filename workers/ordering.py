from workers.inference.ordering import *  # noqa: F403
