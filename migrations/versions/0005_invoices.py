"""Add the lines of clouds' invoices that belong to deployments."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.execute(
        """CREATE TABLE invoice_lines (
            deployment text COLLATE "C" NOT NULL,
            account text COLLATE "C" NOT NULL,
            period_start date NOT NULL,
            day date NOT NULL,
            last_day date NOT NULL,
            sku text NOT NULL,
            description text NOT NULL,
            meter text NOT NULL,
            currency text NOT NULL,
            is_compute boolean NOT NULL,
            is_correction boolean NOT NULL,
            hours numeric NOT NULL,
            cost numeric NOT NULL
        )"""
    )
    op.execute("CREATE INDEX invoice_lines_days ON invoice_lines (deployment, day)")
    op.execute("CREATE INDEX invoice_lines_periods ON invoice_lines (period_start, account)")
