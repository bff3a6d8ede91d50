import sys

from app.api import served

sys.modules[__name__] = served
