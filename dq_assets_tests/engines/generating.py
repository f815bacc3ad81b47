"""Seeded awkward rows, and typed expressions and checks over them."""

import math
import re
import uuid
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa

from dq_assets_tests.sources import awkward

ZONES = ["America/New_York", "UTC", "Australia/Lord_Howe", "Europe/Copenhagen", "America/Sao_Paulo", "Asia/Kolkata"]
_WORDS = [
    "",
    " ",
    "a",
    "A",
    "ab",
    "a\n",
    "\nb",
    "a b ",
    "\u00a0a\t",
    "Straße",
    "ΟΔΟΣ",
    "İi",
    "ﬁn",
    "é",
    "😀x",
    "a\\b",
    "50%",
    "a_b",
    "a,b,c",
    "K\u212a",
    "x@y.dk",
]
_WORDS += [
    "{}",
    "[1,]",
    '{"a":1,"a":2}',
    '"a" b',
    "[1e999]",
    "null",
    "NaN",
    '{"s": [1.5e3, {"\\u00e5\\n": -0},], }',
    "[,]",
    "[01]",
    '"\\ud800"',
    "[[1] [2]]",
    "{1: 2}",
    "s",
    "-NaN",
    "'a'",
]
_NUMERALS = [
    "0",
    "-0",
    "1",
    "-7",
    "+3",
    " 12 ",
    "007",
    "1.5",
    "2.5",
    "-0.005",
    ".5",
    "5.",
    "1e3",
    "1E-2",
    "1e999",
    "0x1F",
    "1_000",
    "1,5",
    "1d",
    "1f",
    "--1",
    "-",
    ".",
    "nan",
    "-inf",
    "Infinity",
    "300",
    "9223372036854775808",
    "0.1234567890123456789",
    "true",
    "T",
    "yes",
    "n",
    " t",
    "12\n",
    "1 2",
    "٣",
]
_STAMPS = [
    "2026-01-31",
    "2026-1-5",
    "2026-02-30",
    " 2026-01-31 ",
    "2026/01/31",
    "2026",
    "2026-01",
    "20260131",
    "2026-01-31T10:00",
    "2026-01-31 10:00:00.1234567",
    "2026-11-01 01:30:00",
    "2026-03-08 02:30:00",
    "2026-01-31 23:30:00Z",
    "2026-01-31 10:00:00+05:30",
    "2026-01-31 10:00:00 UTC",
    "2026-01-31 10:00:00-0800",
    "2026-01-31 10:00+02",
    "2026-01-31 10:00:00 ",
    "2026-01-31 1:02",
    "2026-01-31 24:00:00",
    "2026-01-31 10:00 PM",
    "2026-01-31 x",
    "infinity",
    "epoch",
    "today",
    "10:00",
    "0000-01-01",
]
_CLOCKS = [
    "2026-11-01 01:30",
    "2026-11-01 05:30",
    "2026-11-01 06:30",
    "2026-03-08 02:30",
    "2026-10-25 02:30",
    "2026-04-05 01:45",
    "2018-11-04 00:30",
    "2018-11-04 12:00",
    "2026-01-31",
    "2024-02-29 23:59:59.999999",
    "1969-12-31 23:59:59.5",
    "2021-01-03",
    "1582-10-10",
    "1880-06-01",
    "9999-12-30",
]
_FLOATS = [
    0.0,
    -0.0,
    0.5,
    1.0,
    -1.0,
    1.5,
    2.5,
    -2.5,
    0.285,
    1.005,
    127.5,
    1e7,
    1e15,
    2e23,
    1e-5,
    2.0**31,
    2.0**63,
    math.nan,
    math.inf,
    -math.inf,
]


def _clock(random):
    return datetime.fromisoformat(random.choice(_CLOCKS)) + random.choice([0, 0, 1]) * timedelta(
        seconds=random.randrange(86400)
    )


def _whole(bits, signed=True):
    return lambda random: random.choice(
        [awkward.integer(random, bits, signed), random.randint(-3 * signed, 9), random.randint(0, 2)]
    )


def _decimal(digits, scale):
    return lambda random: random.choice(
        [awkward.decimal(random, digits, scale), Decimal(random.randint(-9, 9)) / 10 * min(5, digits - scale + 1)]
    )


def _line(random):
    return {"qty": random.choice([None, -1, 0, 2**63 - 1]), "sku": random.choice([None, *_WORDS[:6]])}


# Each column's family, type and values.
COLUMNS = {
    "tiny": ("int", pa.int8(), _whole(8)),
    "i": ("int", pa.int32(), _whole(32)),
    "big": ("int", pa.int64(), _whole(64)),
    "u": ("int", pa.uint32(), _whole(32, signed=False)),
    "ubig": ("int", pa.uint64(), _whole(64, signed=False)),
    "price": ("num", pa.decimal128(9, 2), _decimal(9, 2)),
    "part": ("num", pa.decimal128(4, 4), _decimal(4, 4)),
    "wide": ("num", pa.decimal128(38, 10), _decimal(38, 10)),
    "x": ("num", pa.float64(), lambda random: random.choice(_FLOATS)),
    "y": ("num", pa.float64(), lambda random: random.choice([awkward.double(random), random.uniform(-9, 9), 3.0])),
    "f": ("num", pa.float32(), lambda random: random.choice([awkward.single(random), random.choice(_FLOATS)])),
    "ok": ("bool", pa.bool_(), lambda random: random.random() < 0.5),
    "word": ("text", pa.string(), lambda random: random.choice(_WORDS)),
    "numeral": ("text", pa.string(), lambda random: random.choice(_NUMERALS)),
    "stamp": ("text", pa.string(), lambda random: random.choice(_STAMPS)),
    "d": ("time", pa.date32(), lambda random: _clock(random).date()),
    "ts": ("time", pa.timestamp("us"), _clock),
    "tz": ("time", pa.timestamp("us", "UTC"), lambda random: _clock(random).replace(tzinfo=UTC)),
    "ns": ("time", pa.timestamp("ns"), lambda random: _clock(random).replace(year=2024)),
    "t": ("other", pa.time64("us"), lambda random: random.choice([time(10), time(10, 0, 0, 500000), time(9, 5)])),
    "key": ("other", pa.uuid(), lambda random: uuid.UUID(int=random.choice([1, 2**127, 2**128 - 1])).bytes),
    "raw": ("other", pa.binary(), awkward.binary),
    "counts": ("list", pa.list_(pa.int32()), awkward.lists_of(_whole(32))),
    "tags": ("list", pa.list_(pa.string()), awkward.lists_of(lambda random: random.choice(_WORDS[:6]))),
    "address": (
        "struct",
        pa.struct({"city": pa.string(), "lat": pa.float64()}),
        lambda random: {"city": random.choice([None, *_WORDS]), "lat": random.choice([None, *_FLOATS])},
    ),
    "lines": ("struct", pa.list_(pa.struct({"qty": pa.int64(), "sku": pa.string()})), awkward.lists_of(_line)),
}


def every_text():
    return pa.table({"text": [*_WORDS, *_NUMERALS, *_STAMPS, "2026-01-31 10:00Z", "2026-01-31 10:00 UTC"]})


def rows(random, count):
    columns = {name: pa.array(awkward.some(random, make, count), type_) for name, (_, type_, make) in COLUMNS.items()}
    return pa.table({"id": range(count), **columns})


_LITERALS = {
    "int": ["0", "1", "-1", "2", "7", "200", "3000000000", "null"],
    "num": ["0.5", "1.25", "-2.5", "0.1", "1e0", "2.5e0", "100.00"],
    "bool": ["true", "false"],
    "text": ["''", "'a'", "'A'", "' '", "','", "'1'", "'a\\b'", "'it''s'"],
    "time": [
        "date '2026-01-31'",
        "timestamp '2026-11-01 01:30'",
        "timestamptz '2026-11-01 01:30'",
        "'2026-01-31'",
        "'infinity'::date",
    ],
    "other": ["time '10:00'", "'10:00'", "'80000000-0000-0000-0000-000000000000'"],
    "list": ["[1, null]", "['a']"],
}
_CHOICES = {
    "type": "tinyint;int;bigint;hugeint;uinteger;double;real;decimal(9, 2);decimal(4, 0);decimal(38, 10);boolean;text;date;timestamp;timestamptz",
    "cmp": "=;<>;<;<=;>;>=;is distinct from",
    "op": "+;-;*;/;//;%",
    "n": "0;1;2;3",
    "part": "year;quarter;month;week;day;hour;minute;second",
    "interval": "interval 1 day;interval 1 month;interval '36 hours';interval 1 year;interval '1 month 2 days 3 hours';interval '-0.5 seconds'",
    "zone": "'UTC';'Europe/Copenhagen';'America/New_York'",
    "like": r"'a%';'_';'%\%';'a\b';'%b_';'k%';'%ς'",
    "flags": "'i';'s';'c';'is'",
    "regex": r"'a';'^a$';'^.$';'\w+';'\bb';'\s';'(?i)k+$';'(?m)^$';'(?m:a$)|b$';'[^a-z]';'(a)|(b)';'\d*';'(?i)[\W]';'\pL';'\p{Lu}';'ß';'(?s)a.';'(\d+)\.?';'[\S]{2}'",
}
# In a template, a family's name stands for any expression of that family. `num` includes `int`.
_TEMPLATES = """
    {num} {op} {num};{num} {op} {num};{int} {op} {int};- {num};abs({num});sign({num});floor({num});ceil({num});round({num})
    round({num}, {n});sqrt({num});ln({num});log10({num});exp({num});pow({num}, {num});isnan({num});isinf({num});isfinite({num})
    cast({any} as {type});try_cast({any} as {type});try_cast({text} as {type});try_cast({num} as {type});cast({any} as text)
    {num} {cmp} {num};{text} {cmp} {text};{time} {cmp} {time};{other} {cmp} {other};{any} {cmp} {any};{list} = {list}
    {num} between {num} and {num};{time} between {time} and {time};{num} in ({num}, {num});{text} not in ({text}, {text})
    {any} is null;{any} is not null;{bool} is true;{bool} is not false;not {bool};{bool} and {bool};{bool} or {num}
    coalesce({num}, {num});coalesce({time}, {time});nullif({num}, {num});nullif({text}, {text});if({bool}, {text}, {text})
    greatest({num}, {num});least({time}, {time});least({text}, {text});case when {bool} then {num} else {num} end
    case {int} when {num} then {text} end;length({text});upper({text});lower({text});trim({text});ltrim({text});rtrim({text}, {text})
    {text} || {any};concat({any}, {text});concat_ws({text}, {text}, {num});substr({text}, 2, {n});substring({text}, 2);left({text}, {n})
    right({text}, {n});replace({text}, {text}, {text});starts_with({text}, {text});ends_with({text}, {text});contains({text}, {text})
    strpos({text}, {text});split_part({text}, ',', 2);md5({text});{text} like {like};{text} not ilike {like};{text} like {text}
    regexp_matches({text}, {regex});regexp_matches({text}, {regex}, {flags});regexp_full_match({text}, {regex});{text} ~ {regex}
    {text} similar to {regex};regexp_extract({text}, {regex});regexp_extract({text}, {regex}, 1);regexp_replace({text}, {regex}, '1$')
    regexp_replace({text}, {regex}, '$0', 'g');json_valid({text});{part}({time});extract({part} from {time});date_part('{part}', {time})
    dayofweek({time});isodow({time});dayofyear({time});date_trunc('{part}', {time});date_diff('{part}', {time}, {time});epoch({time})
    {time} + {interval};{time} - {interval};d + {int};d - {time};{time} at time zone {zone};strftime({time}, '%Y-%m-%d %H:%M:%S');date({time})
    len({list});list_contains({list}, {any});counts[{n}];tags[-1];address.city;address.lat;address['city'];lines[1].qty;[{num}, {num}]
    list_filter(counts, lambda v: v > {num});list_transform(lines, lambda line: line.qty {op} {int});cast({list} as double[])
"""
TEMPLATES = [template.strip() for template in re.split(r"[;\n]", _TEMPLATES) if template.strip()]
_AGGREGATES = """
    count({any});count(distinct {any});count_if({bool});sum({num});sum(distinct {int});sum({bool});avg({num});min({any});max({any})
    stddev({num});var_pop({num});corr({num}, {num});median({num});quantile_cont({num}, 0.25);bool_and({bool});bool_or({bool})
    arg_max({any}, id);sum({num}) filter (where {bool});count(*) filter (where {bool})
"""
AGGREGATES = [template.strip() for template in re.split(r"[;\n]", _AGGREGATES) if template.strip()]


@dataclass(frozen=True)
class Expression:
    sql: str
    operands: tuple[Expression, ...] = ()

    def depth(self):
        return max((operand.depth() + 1 for operand in self.operands), default=0)


class Pool:
    """Expressions by family. Each new one is made of earlier ones."""

    def __init__(self, random):
        self.random, self.made = random, {}
        self.columns = {
            family: [name for name, (own, *_) in COLUMNS.items() if own == family] for family, *_ in COLUMNS.values()
        }

    def add(self, expression, family):
        if expression.depth() < 3:
            self.made.setdefault(family, []).append(expression)

    def new(self, templates=TEMPLATES):
        random, operands = self.random, []

        def fill(slot):
            if (family := slot[1]) in _CHOICES:
                return random.choice(_CHOICES[family].split(";"))
            family = random.choice({"any": list(self.columns), "num": ["num", "num", "int"]}.get(family, [family]))
            luck = random.random()
            if luck < 0.25 and family in self.made:
                operands.append(random.choice(self.made[family]))
                return f"({operands[-1].sql})"
            operands.append(
                Expression(
                    random.choice(_LITERALS[family] if luck > 0.8 and family in _LITERALS else self.columns[family])
                )
            )
            return f"({operands[-1].sql})" if operands[-1].sql.startswith("-") else operands[-1].sql

        return Expression(re.sub(r"\{(\w+)}", fill, random.choice(templates)), tuple(operands))


_PATHS = [*COLUMNS, "address.city", "address.lat", "lines[].qty", "lines[].sku", "counts[]", "tags[]"]
_BOUNDS = [0, 1, "0.1", "-2.5", 2**63, date(2026, 1, 31), "2026-11-01 01:30", "2026-11-01 05:30Z"]


def check(random, pool):
    """Any check that needs no other table, often on a column that does not suit it."""
    column, other = random.sample(_PATHS, 2)
    bound = {random.choice(["min", "max"]): random.choice(_BOUNDS)}
    number = {"max": random.choice(_BOUNDS[:5])}
    numeric = random.choice(
        [*pool.columns["num"], *pool.columns["int"], "numeral", "address.lat", "lines[].qty", "counts[]"]
    )
    listed = {"values": random.sample([0, 1, "0.5", "a", "2026-01-31", "10:00", "true"], 1)}
    own = random.choice(
        [
            {
                "type": random.choice(["complete", "unique", "primary_key"]),
                "columns": random.choice([[column], [column, other]]),
            },
            {"type": "non_negative", "column": numeric},
            {"type": random.choice(["between", "min", "max"]), "column": column, **bound},
            {"type": random.choice(["between", "min", "sum", "mean", "stddev", "median"]), "column": numeric, **number},
            {"type": "distinct", "column": column, **number},
            {"type": "correlation", "columns": [numeric, "price" if numeric != "price" else "i"], "min": 0},
            {"type": random.choice(["containment", "exclusion"]), "column": column, **listed},
            {"type": "pattern", "column": column, "regex": random.choice([r"^\d+$", r"\.5", r"(?i)\bk", r"^\S+$"])},
            {"type": "length", "column": column, "max": random.choice([1, 3, 8, 19])},
            {
                "type": "format",
                "column": random.choice([column, "word", "stamp"]),
                "format": random.choice(["email", "uuid", "date", "number", "json"]),
            },
            {"type": "freshness", "column": random.choice(pool.columns["time"]), "max_age": "1d"},
            {
                "type": "rule",
                "condition": pool.new(
                    [
                        "{num} {op} {num} {cmp} {num}",
                        "{text} like {like}",
                        "{time} {cmp} {time}",
                        "lines[].qty {cmp} {num}",
                        "address.lat / {num} < 1",
                    ]
                ).sql,
            },
        ]
    )
    scope = random.choice(
        [{}, {}, {"by": ["ok"]}, {"by": [random.choice(["x", "t", "d", "address.city"])]}, {"where": "i > 0"}]
    )
    return own | scope
