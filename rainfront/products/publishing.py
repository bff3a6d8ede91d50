from rainfront.publishing import *  # noqa: F403
