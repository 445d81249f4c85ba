"""Add deployments, the windows in which they were observed, and the names of their metrics."""

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.execute(
        """CREATE TABLE deployments (
            id text COLLATE "C" NOT NULL,
            version integer NOT NULL,
            action text NOT NULL,
            withdrawn_version integer,
            written_at timestamptz NOT NULL,
            written_by text,
            schema_version integer NOT NULL,
            body jsonb,
            CONSTRAINT deployments_pk PRIMARY KEY (id, version),
            CONSTRAINT deployments_action CHECK (action IN ('put', 'retire', 'withdraw')),
            CONSTRAINT deployments_withdrawal CHECK ((action = 'withdraw') = (withdrawn_version IS NOT NULL)),
            CONSTRAINT deployments_body CHECK ((action = 'put') = (body IS NOT NULL))
        )"""
    )
    op.execute(
        """CREATE TABLE windows (
            deployment text COLLATE "C" NOT NULL,
            start timestamptz NOT NULL,
            seconds double precision NOT NULL,
            replicas double precision NOT NULL,
            requests double precision NOT NULL,
            input_tokens double precision,
            output_tokens double precision,
            cache_read_tokens double precision,
            input_tokens_cv double precision,
            output_tokens_cv double precision,
            ttft_ms double precision,
            tpot_ms double precision,
            latency_ms double precision,
            least_missed_share double precision,
            most_missed_share double precision,
            slo_limits text,
            CONSTRAINT windows_pk PRIMARY KEY (deployment, start),
            CONSTRAINT windows_seconds CHECK (seconds BETWEEN 1 AND 86400),
            CONSTRAINT windows_served CHECK (
                requests = 0
                OR (requests > 0 AND replicas > 0 AND num_nulls(input_tokens, output_tokens) = 0)
            )
        )"""
    )
    op.execute(
        """CREATE TABLE metric_names (
            deployment text COLLATE "C" NOT NULL,
            engine text NOT NULL,
            prefix text NOT NULL,
            CONSTRAINT metric_names_pk PRIMARY KEY (deployment)
        )"""
    )
