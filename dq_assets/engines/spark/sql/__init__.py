"""Our query trees in Spark's SQL, with the meaning that DuckDB gives them.

DuckDB tells each operation's type, and works out the constants. A rule then writes the operation so that Spark gives
the same value. What has no rule in users' SQL is refused, and so is a value that a rule cannot vouch for.
"""

from dq_assets.engines.spark.sql.queries import Translator, to_sql
from dq_assets.engines.spark.sql.rules import name_of
from dq_assets.engines.spark.sql.scopes import Columns
from dq_assets.engines.spark.sql.values import refusal, spark_type

__all__ = ["Columns", "Translator", "name_of", "refusal", "spark_type", "to_sql"]
