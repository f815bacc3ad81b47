"""Times between the clocks of a zone and UTC. Spark's own ways go through the session's zone, and its skipped hour."""

from sqlglot import exp

from dq_assets.engines.spark.sql.binding import EPOCH, infinity
from dq_assets.engines.spark.sql.values import Value, refused_if, spark_cast, sql

_SPANS = {
    "date": ("DATE", "0001-01-01", "9999-12-31"),
    "timestamp": ("TIMESTAMP", "0001-01-01", "9999-12-31 23:59:59.999999"),
    "zoned": ("TIMESTAMPTZ", "0001-01-01", "9999-12-31 23:59:59.999999Z"),
}


def in_calendar(time: Value, result: exp.Expr, infinite: tuple[exp.Expr, exp.Expr] | None = None) -> exp.Expr:
    """The result of working with a time. To Spark `infinity` is merely a late one, so `infinite` has its results."""
    type_, *ends = _SPANS[time.kind]
    first, last = (spark_cast(exp.Literal.string(end), type_) for end in ends)
    outside = sql(":x < :first OR :x > :last", x=time, first=first, last=last)
    result = refused_if(outside, "Working with a time outside the years 1 to 9999", result)
    if infinite is None:
        return result
    tests = (sql(":x = :end", x=time, end=infinity(time.kind, sign)) for sign in (-1, 1))
    return exp.Case(
        ifs=[exp.If(this=test, true=own) for test, own in zip(tests, infinite, strict=True)], default=result
    )


def on_clock(time: Value, zone: str) -> exp.Expr:
    """A date or a time of any kind, as a timestamp with no zone."""
    if time.kind != "zoned":
        return spark_cast(time.tree, "TIMESTAMP") if time.kind == "date" else time.tree
    utc = sql("TIMESTAMPADD(MICROSECOND, UNIX_MICROS(:x), :epoch)", x=time, epoch=EPOCH)
    return sql("CONVERT_TIMEZONE('UTC', :zone, :utc)", zone=zone, utc=utc)


def instant(clock: exp.Expr, zone: str) -> exp.Expr:
    """Of an hour that the clocks show twice, DuckDB takes the later and Spark the earlier."""
    if zone != "UTC":
        later = sql(
            "TIMESTAMPADD(DAY, -1, CONVERT_TIMEZONE(:zone, 'UTC', TIMESTAMPADD(DAY, 1, :x)))", zone=zone, x=clock
        )
        either = "IF(CONVERT_TIMEZONE('UTC', :zone, :later) = :x, :later, CONVERT_TIMEZONE(:zone, 'UTC', :x))"
        clock = sql(either, zone=zone, later=later, x=clock)
    return sql("TIMESTAMP_MICROS(:x)", x=microseconds(clock))


def microseconds(clock: exp.Expr) -> exp.Expr:
    seconds = spark_cast(sql(":x - :epoch", x=clock, epoch=EPOCH), "DECIMAL(19, 6)")
    return sql("BIGINT(:x * 1000000)", x=seconds)
