"""The schema. Each collection's table is append-only; `heads` points at every id's last row."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Date,
    DateTime,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Numeric,
    Table,
    Text,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.sql.schema import SchemaItem

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "ck": "%(table_name)s_%(constraint_name)s",
        "uq": "%(table_name)s_%(column_0_name)s_unique",
    }
)

_ID = Text(collation="C")
_JSON = JSONB(none_as_null=True)

heads = Table(
    "heads",
    metadata,
    Column("collection", _ID, primary_key=True),
    Column("id", _ID, primary_key=True),
    Column("version", Integer, nullable=False),
    # This is true while only the starter set has written the id.
    Column("starter", Boolean, nullable=False),
    # This holds every text that any version could be found by, to narrow a search cheaply.
    Column("words", Text, nullable=False, server_default=""),
)


def _versions(name: str, *items: SchemaItem) -> Table:
    """A row puts a value, retires the id, or withdraws one earlier version."""
    return Table(
        name,
        metadata,
        Column("id", _ID, primary_key=True),
        Column("version", Integer, primary_key=True),
        Column("action", Text, nullable=False),
        Column("withdrawn_version", Integer),
        Column("written_at", DateTime(timezone=True), nullable=False),
        Column("written_by", Text),
        Column("schema_version", Integer, nullable=False),
        CheckConstraint("action IN ('put', 'retire', 'withdraw')", name="action"),
        CheckConstraint("(action = 'withdraw') = (withdrawn_version IS NOT NULL)", name="withdrawal"),
        *items,
    )


def _documents(name: str) -> Table:
    return _versions(
        name, Column("body", _JSON), CheckConstraint("(action = 'put') = (body IS NOT NULL)", name="body")
    )


def _prices(name: str, *items: SchemaItem, amounts: tuple[str, ...], complete: str) -> Table:
    """A retirement's `valid_from` is the day on which the price ends."""
    texts: list[Column[Any]] = [
        Column(field, Text) for field in ("name", "source", "notes", "provider", "region", "currency")
    ]
    return _versions(
        name,
        *texts,
        *(Column(field, Date) for field in ("source_date", "valid_from", "valid_to")),
        *(Column(field, Numeric) for field in amounts),
        *items,
        CheckConstraint("valid_to > valid_from", name="dates"),
        CheckConstraint(" AND ".join(f"{field} BETWEEN 0 AND 1e12" for field in amounts), name="amounts"),
        CheckConstraint(
            f"action <> 'put' OR (num_nulls(provider, currency, valid_from) = 0 AND {complete})",
            name="complete",
        ),
        Index(f"{name}_timeline", "id", "valid_from", "version"),
        Index(f"{name}_endings", "id", "withdrawn_version", postgresql_where=text("action <> 'put'")),
    )


hardware_prices = _prices(
    "hardware_prices",
    *(Column(field, Text) for field in ("billing", "gpu_name", "sku")),
    *(Column(field, Integer) for field in ("gpus", "term_months", "life_months")),
    Column("accelerator", _JSON),  # This is a pinned reference, or the accelerator itself.
    amounts=(
        "price_per_hour",
        "interruption_allowance",
        "upfront_price",
        "purchase_price",
        "resale_value",
        "cost_of_capital_per_year",
        "running_cost_per_month",
        "support_per_month",
        "rack_space_per_month",
        "power_kw",
        "idle_power_share",
        "pue",
        "energy_price_per_kwh",
    ),
    complete="num_nulls(billing, gpus) = 0 AND num_nulls(price_per_hour, purchase_price) = 1",
)

hosted_prices = _prices(
    "hosted_prices",
    *(Column(field, Text) for field in ("provider_model", "model", "weight_precision")),
    Column("withdrawn_on", Date),
    *(Column(field, Double) for field in ("max_requests_per_minute", "max_tokens_per_minute")),
    *(Column(field, Double) for field in ("ttft_ms", "tpot_ms")),
    *(Column(field, BigInteger) for field in ("max_context_tokens", "max_input_tokens", "max_output_tokens")),
    Column("min_cache_tokens", BigInteger),
    Column("cache_reads_count_towards_limits", Boolean),
    *(Column(field, _JSON) for field in ("tiers", "provisioned")),
    amounts=(
        "input_per_million",
        "output_per_million",
        "cache_read_per_million",
        "cache_write_per_million",
        "per_1k_requests",
        "batch_discount",
        "cache_write_1h_per_million",
        "batch_cache_read_per_million",
    ),
    complete="num_nulls(provider_model, input_per_million, output_per_million) = 0",
)

VERSION_TABLES = {
    "hardware-prices": hardware_prices,
    "hosted-prices": hosted_prices,
    **{name: _documents(name) for name in ("accelerators", "models", "profiles", "workloads", "scenarios")},
    "deployments": _documents("deployments"),
}

# No two windows of a deployment overlap. Writers see to that, under the deployment's lock.
windows = Table(
    "windows",
    metadata,
    Column("deployment", _ID, primary_key=True),
    Column("start", DateTime(timezone=True), primary_key=True),
    *(Column(field, Double, nullable=False) for field in ("seconds", "replicas", "requests")),
    *(Column(field, Double) for field in ("input_tokens", "output_tokens", "cache_read_tokens")),
    *(Column(field, Double) for field in ("input_tokens_cv", "output_tokens_cv")),
    *(Column(field, Double) for field in ("ttft_ms", "tpot_ms", "latency_ms")),
    *(Column(field, Double) for field in ("least_missed_share", "most_missed_share")),
    Column("slo_limits", Text),  # The two shares were counted against these.
    CheckConstraint("seconds BETWEEN 1 AND 86400", name="seconds"),
    CheckConstraint(
        "requests = 0 OR (requests > 0 AND replicas > 0 AND num_nulls(input_tokens, output_tokens) = 0)",
        name="served",
    ),
)

# This is kept apart from the deployment's record, so that storing the record again does not lose it.
metric_names = Table(
    "metric_names",
    metadata,
    Column("deployment", _ID, primary_key=True),
    Column("engine", Text, nullable=False),
    Column("prefix", Text, nullable=False),
)

# An import replaces all the lines of its billing periods, so a line needs no key of its own.
invoice_lines = Table(
    "invoice_lines",
    metadata,
    *(Column(field, _ID, nullable=False) for field in ("deployment", "account")),
    *(Column(field, Date, nullable=False) for field in ("period_start", "day", "last_day")),
    *(Column(field, Text, nullable=False) for field in ("sku", "description", "meter", "currency")),
    *(Column(field, Boolean, nullable=False) for field in ("is_compute", "is_correction")),
    *(Column(field, Numeric, nullable=False) for field in ("hours", "cost")),
    *(Column(field, Date, nullable=False) for field in ("export_first_day", "export_last_day")),
    Index("invoice_lines_days", "deployment", "day"),
    Index("invoice_lines_periods", "period_start", "account"),
)

# The arrays are little-endian: float64 for the times, and int32 for the token counts.
traces = Table(
    "traces",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("at_ms", LargeBinary, nullable=False),
    Column("input_tokens", LargeBinary, nullable=False),
    Column("output_tokens", LargeBinary, nullable=False),
)

keys = Table(
    "keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("scope", Text, nullable=False),
    Column("sha256", Text, nullable=False, unique=True),
    Column("created_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    Column("revoked_at", DateTime(timezone=True)),
    CheckConstraint("scope IN ('read', 'write')", name="scope"),
)

starter_editions = Table(
    "starter_editions", metadata, Column("edition", Integer, primary_key=True, autoincrement=False)
)
