"""How the peers that share an engine read a file. Each environment has only its own engine to import."""

from pathlib import Path

from benchmarks.checks.adapters import needed_columns


def polars_scan(path: Path, checks: list[dict]):
    import polars as pl

    frame = pl.scan_csv(path, try_parse_dates=True) if path.suffix == ".csv" else pl.scan_parquet(path)
    return frame.select(needed_columns(checks))


def duckdb_connection(path: Path):
    """A new connection that holds the file as `data`."""
    import duckdb

    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    # A view reads only the columns that a query needs. Even on CSV, a table is barely faster and much larger.
    quoted = str(path).replace("'", "''")
    connection.execute(f"CREATE VIEW data AS SELECT * FROM '{quoted}'")
    return connection
