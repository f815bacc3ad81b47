"""The commands that messages tell people to run."""

from dq_assets.partitions import PartitionKey


def command(verb: str, table: str, key: PartitionKey) -> str:
    return f"dq {verb} {table} --partition {key}" if key else f"dq {verb} {table}"
