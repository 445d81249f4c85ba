"""Create the catalog, traces and keys."""

from alembic import op

revision = "0001"
down_revision = None

_VERSIONS = """
CREATE TABLE {table} (
    id text COLLATE "C" NOT NULL,
    version integer NOT NULL,
    action text NOT NULL,
    withdrawn_version integer,
    written_at timestamptz NOT NULL,
    written_by text,
    schema_version integer NOT NULL,
    {columns},
    CONSTRAINT {table}_pk PRIMARY KEY (id, version),
    CONSTRAINT {table}_action CHECK (action IN ('put', 'retire', 'withdraw')),
    CONSTRAINT {table}_withdrawal CHECK ((action = 'withdraw') = (withdrawn_version IS NOT NULL))
)"""

_OTHERS = (
    """CREATE TABLE heads (
        collection text COLLATE "C" NOT NULL,
        id text COLLATE "C" NOT NULL,
        version integer NOT NULL,
        starter boolean NOT NULL,
        words text NOT NULL DEFAULT '',
        CONSTRAINT heads_pk PRIMARY KEY (collection, id)
    )""",
    """CREATE TABLE traces (
        sha256 text CONSTRAINT traces_pk PRIMARY KEY,
        at_ms bytea NOT NULL,
        input_tokens bytea NOT NULL,
        output_tokens bytea NOT NULL
    )""",
    # Compressing a trace takes longer than reading it, and saves little.
    """ALTER TABLE traces
        ALTER at_ms SET STORAGE EXTERNAL,
        ALTER input_tokens SET STORAGE EXTERNAL,
        ALTER output_tokens SET STORAGE EXTERNAL""",
    """CREATE TABLE keys (
        name text CONSTRAINT keys_pk PRIMARY KEY,
        scope text NOT NULL CONSTRAINT keys_scope CHECK (scope IN ('read', 'write')),
        sha256 text NOT NULL CONSTRAINT keys_sha256_unique UNIQUE,
        created_at timestamptz NOT NULL DEFAULT now(),
        revoked_at timestamptz
    )""",
    "CREATE TABLE starter_editions (edition integer CONSTRAINT starter_editions_pk PRIMARY KEY)",
)


def upgrade() -> None:
    for statement in _OTHERS:
        op.execute(statement)
    for table in "accelerators", "models", "profiles", "workloads", "scenarios":
        body = f"body jsonb, CONSTRAINT {table}_body CHECK ((action = 'put') = (body IS NOT NULL))"
        op.execute(_VERSIONS.format(table=table, columns=body))
    _create_prices(
        "hardware_prices",
        "billing text, gpu_name text, sku text, gpus integer, term_months integer, life_months integer, "
        "accelerator jsonb",
        amounts="price_per_hour interruption_allowance upfront_price purchase_price resale_value "
        "cost_of_capital_per_year running_cost_per_month support_per_month rack_space_per_month "
        "power_kw idle_power_share pue energy_price_per_kwh",
        complete="num_nulls(billing, gpus) = 0 AND num_nulls(price_per_hour, purchase_price) = 1",
    )
    _create_prices(
        "hosted_prices",
        "provider_model text, model text, max_requests_per_minute float8, max_tokens_per_minute float8, "
        "ttft_ms float8, tpot_ms float8, max_context_tokens bigint, tiers jsonb",
        amounts="input_per_million output_per_million cache_read_per_million cache_write_per_million "
        "per_1k_requests batch_discount",
        complete="num_nulls(provider_model, input_per_million, output_per_million) = 0",
    )


def _create_prices(table: str, own: str, amounts: str, complete: str) -> None:
    numeric = ", ".join(f"{amount} numeric" for amount in amounts.split())
    bounded = " AND ".join(f"{amount} BETWEEN 0 AND 1e12" for amount in amounts.split())
    columns = f"""
        name text, source text, notes text, provider text, region text, currency text,
        source_date date, valid_from date, valid_to date, {numeric}, {own},
        CONSTRAINT {table}_dates CHECK (valid_to > valid_from),
        CONSTRAINT {table}_amounts CHECK ({bounded}),
        CONSTRAINT {table}_complete
            CHECK (action <> 'put' OR (num_nulls(provider, currency, valid_from) = 0 AND {complete}))"""
    op.execute(_VERSIONS.format(table=table, columns=columns))
    op.execute(f"CREATE INDEX {table}_timeline ON {table} (id, valid_from, version)")
    op.execute(f"CREATE INDEX {table}_endings ON {table} (id, withdrawn_version) WHERE action <> 'put'")
