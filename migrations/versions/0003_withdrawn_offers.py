"""Add to hosted prices the day on which an offer is withdrawn, and the precision of its weights.

Both columns are null in the existing rows, which means that nothing is known. No row is rewritten.
"""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("ALTER TABLE hosted_prices ADD COLUMN withdrawn_on date, ADD COLUMN weight_precision text")
