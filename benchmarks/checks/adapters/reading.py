"""How the peers that share an engine read a file. Each environment has only its own engine to import."""

from pathlib import Path

from benchmarks.checks.adapters import needed_columns


def polars_scan(path: Path, checks: list[dict]):
    import polars as pl

    scans = {
        ".parquet": pl.scan_parquet,
        ".csv": lambda path: pl.scan_csv(path, try_parse_dates=True),
        ".jsonl": pl.scan_ndjson,
        ".xlsx": lambda path: pl.read_excel(path).lazy(),
    }
    return scans[path.suffix](path).select(needed_columns(checks))


def duckdb_connection(path: Path):
    """A new connection that holds the file as `data`."""
    import duckdb

    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    if path.suffix == ".xlsx":  # DuckDB's own reader is an extension, which has to be downloaded.
        import fastexcel

        connection.register("sheet", fastexcel.read_excel(path).load_sheet_eager(0))
        connection.execute("CREATE TABLE data AS SELECT * FROM sheet")
        return connection
    # A view reads only the columns that a query needs. Even on CSV, a table is barely faster and much larger.
    quoted = str(path).replace("'", "''")
    connection.execute(f"CREATE VIEW data AS SELECT * FROM '{quoted}'")
    return connection
