"""Keep with each line of an invoice the days that its export covered."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.execute("ALTER TABLE invoice_lines ADD export_first_day date, ADD export_last_day date")
    op.execute("UPDATE invoice_lines SET export_first_day = day, export_last_day = day")
    op.execute(
        "ALTER TABLE invoice_lines ALTER export_first_day SET NOT NULL, ALTER export_last_day SET NOT NULL"
    )
