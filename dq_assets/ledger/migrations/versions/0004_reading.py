"""How each attempt's source was written, and what was left out of it."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    """MySQL commits each change of a table by itself, so this can be done again after a crash."""
    present = [column["name"] for column in sa.inspect(op.get_bind()).get_columns("attempts")]
    for name in ("source_styles", "left_out"):
        if name not in present:
            op.add_column("attempts", sa.Column(name, sa.JSON))
