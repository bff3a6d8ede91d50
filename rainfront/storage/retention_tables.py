from rainfront.storage.retention_marks import read_marks  # noqa: F401
