from rainfront.storage.tables import metadata  # noqa: F401
