import sys

from app.api.routes import health

sys.modules[__name__] = health
