from workers.trust.lineup import *  # noqa: F403
