import sys

from app.api.access import guard

sys.modules[__name__] = guard
