import sys

from app.api import rain_maps

sys.modules[__name__] = rain_maps
