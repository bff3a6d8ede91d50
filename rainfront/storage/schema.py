"""Every table, for Alembic. A table joins `metadata` when its module is imported."""

from rainfront.storage import key_tables, retention_tables, trust_tables, watch_tables  # noqa: F401
from rainfront.storage.tables import metadata

__all__ = ["metadata"]
