from workers.trust.candidates import *  # noqa: F403
