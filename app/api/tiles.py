import sys

from app.api.routes import tiles

sys.modules[__name__] = tiles
