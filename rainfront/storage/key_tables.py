from rainfront.storage.tables import api_keys  # noqa: F401
