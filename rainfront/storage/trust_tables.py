"""The tables of candidate models."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    String,
    Table,
)

from rainfront.storage.tables import Serial, domain_key, key, metadata, required

# Those that an operator added. A model folder's files are kept here, where every worker finds them.
model_candidates = Table(
    "model_candidates",
    metadata,
    domain_key(),
    key("name", String),
    Column("weights", String),
    required("added_time", BigInteger),  # that of the newest frame then
    # The issue times whose cases share rain with its training data.
    Column("seen_from_time", BigInteger),
    Column("seen_until_time", BigInteger),
    Column("card", LargeBinary),
    Column("onnx", LargeBinary),
)

# Only ever added to. What is pinned, and what `auto` means, are read from its last rows.
model_choices = Table(
    "model_choices",
    metadata,
    Column("id", Serial, primary_key=True),
    required("domain_id", Integer, ForeignKey("domains.id")),
    required("action", String),
    required("model", String),
    required("reason", String),
    required("from_time", BigInteger),
    Column("displaced", String),
    Index("ix_model_choices_domain", "domain_id", "action", "id"),
)

model_trials = Table(
    "model_trials",
    metadata,
    domain_key(),
    key("start_time", BigInteger),
    required("trials", JSON),
    required("resting", JSON),
)
