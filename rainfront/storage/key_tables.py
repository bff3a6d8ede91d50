"""The tables of API keys and of the requests that the API has answered."""

from sqlalchemy import JSON, BigInteger, Column, Double, Integer, String, Table, UniqueConstraint

from rainfront.storage.tables import key, metadata, required

# A revoked key stays: its name is in the record of what it did, and the service stays closed.
api_keys = Table(
    "api_keys",
    metadata,
    key("name", String),
    required("digest", String),
    required("scopes", JSON),
    required("domains", JSON),  # names, so that a key outlives a change of grid; empty for all
    required("created_at", Double),
    Column("revoked_at", Double),
    UniqueConstraint("digest"),
)

# Every API process adds to these, so each of them can report for the whole service.
request_counts = Table(
    "request_counts",
    metadata,
    key("route", String),
    key("status", Integer),
    key("bucket", Integer),  # of the duration
    required("requests", BigInteger),
    required("seconds", Double),
)
