"""Writes a table's `columns:` and checks as a pandera model for Polars.

A check is exported only if pandera would pass the very same frames. The others are listed in a comment.
Users' text enters the code only through `repr` and `comment`.
"""

import keyword
import re
import warnings
from collections.abc import Sequence
from datetime import date
from typing import Any

from dq_assets.checks import exact
from dq_assets.checks.check import Check, OnColumns, ShareCheck
from dq_assets.checks.evaluate import sentence
from dq_assets.checks.types import keys, size, text, values
from dq_assets.config.audit import AuditSettings
from dq_assets.config.yaml_writer import comment
from dq_assets.errors import DqError
from dq_assets.redaction import redact_in
from dq_assets.sql import paths, types
from dq_assets.sql.regex import for_rust
from dq_assets.sql.types import ITEMS, NUMBERS, TEXT, Schema

_DTYPES = {
    "TEXT": "pl.String",
    "BIGINT": "pl.Int64",
    "INT": "pl.Int32",
    "SMALLINT": "pl.Int16",
    "TINYINT": "pl.Int8",
    "DOUBLE": "pl.Float64",
    "REAL": "pl.Float32",
    "BOOLEAN": "pl.Boolean",
    "BLOB": "pl.Binary",
    "DATE": "pl.Date",
    "TIMESTAMP": "pl.Datetime",
    "TIMESTAMPTZ": "Annotated[pl.Datetime, 'us', 'UTC']",
}
_IMPORTS = {
    "datetime": "import datetime",
    "Decimal": "from decimal import Decimal",
    "Annotated": "from typing import Annotated",
}
_NO_TRANSLATION = "it has no exact translation"


class _Inexact(Exception):
    """Says why a check cannot be exported."""


def pandera_model(table: str, file: AuditSettings, checks: Sequence[Check]) -> str:
    if not file.columns:
        raise DqError(f"{table} declares no `columns:`, so there is nothing to export. Add them.")
    model, needs_rows = _Model(file.columns), False
    for check in checks:
        try:
            model.add(check)
            needs_rows |= check.needs_rows and not (check.allow_empty or file.allow_empty)
        except _Inexact as reason:
            model.left_out.append(f"{check.name} ({reason}): {sentence(check)}.")
    if needs_rows:  # With no rows those checks are `no_data`, which fails.
        model.add(size.Size(name="has_rows"))
    return model.source(table)


class _Model:
    def __init__(self, declared: dict[str, str]) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Importing pandera imports pyspark, which warns about pandas.
            from pandera.polars import DataFrameModel

        self.taken = {*dir(DataFrameModel), *keyword.kwlist, *_IMPORTS, "pa", "pl", "bool"}
        # A name with a dot may be a path, and Polars reads `*` and `^…$` as several columns.
        plain = [name for name in declared if not (paths.parents(name) or re.fullmatch(r"(?s)\*|\^.*\$", name))]
        self.columns = Schema((name, declared[name]) for name in plain if _dtype(declared[name]))
        self.attributes = {name: self._identifier(name) for name in self.columns}
        self.fields: dict[str, dict[str, Any]] = {name: {"nullable": True} for name in self.columns}
        self.methods: list[str] = []
        self.left_out = [f"The column or path {name}." for name in declared if name not in self.columns]

    def add(self, check: Check) -> None:
        if check.severity != "block":
            raise _Inexact("it does not block")
        if check.where or check.by or check.query:
            raise _Inexact("it has `where`, `by` or `query`")
        if redact_in(dict(check)) != dict(check):
            raise _Inexact("it holds an environment variable")
        if isinstance(check, size.Size):
            most = "" if check.max is None else f" <= {check.max}"
            rows = "data.lazyframe.select(pl.len()).collect().item()"
            self._add_method(check, "bool", f"return {check.threshold or 0} <= {rows}{most}")
        elif isinstance(check, ShareCheck) and isinstance(check, OnColumns):
            if check.max_failed_rows or check.threshold not in (None, 1):
                raise _Inexact("it lets some rows fail")
            self._add_on_columns(check)
        else:
            raise _Inexact(_NO_TRANSLATION)

    def source(self, table: str) -> str:
        class_name = table.title().replace(".", "").replace("_", "")
        lines = [f"class {class_name}(pa.DataFrameModel):", f'    """The table {table}, exported by dq-assets."""', ""]
        for name, attribute in self.attributes.items():
            arguments = self.fields[name] if attribute == name else {"alias": name, **self.fields[name]}
            listed = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
            lines.append(f"    {attribute}: {_dtype(self.columns[name])}" + (listed and f" = pa.Field({listed})"))
        code = "\n".join([*lines, *self.methods])
        imports = "".join(f"{line}\n" for name, line in _IMPORTS.items() if re.search(rf"(?<!\.)\b{name}\b", code))
        notes = [line for note in self.left_out for line in comment(f"- {note}")]
        head = [f"{imports}\nimport pandera.polars as pa\nimport polars as pl\n\n".lstrip()]
        return "\n".join([*head, *(notes and ["# Not exported, so this model does not test:", *notes]), code])

    def _add_on_columns(self, check: OnColumns) -> None:
        if any(name not in self.columns for name in check.columns):
            raise _Inexact("the model lacks its column")
        names = list(dict.fromkeys(map(self.columns.name, check.columns)))
        if isinstance(check, values.Complete | keys.PrimaryKey):
            for name in names:
                self.fields[name].pop("nullable", None)  # Then pandera refuses NaN too.
        if isinstance(check, keys.Unique | keys.PrimaryKey):
            self._add_key(check, names)
        elif not isinstance(check, values.Complete):
            self._add_arguments(check, names[0])

    def _add_key(self, check: Check, names: list[str]) -> None:
        if len(names) == 1 and "nullable" not in self.fields[names[0]]:
            self.fields[names[0]]["unique"] = True
            return
        # Rows with no key are skipped, where pandera would call them repeats. If all are, the check has no data.
        skipped = "True" if check.allow_empty else "~keyless.all()"
        key = f"key = [{', '.join(map(self._value, names))}]"
        keyless = "keyless = pl.all_horizontal(part.is_null() for part in key)"
        test = f"pl.when(keyless).then({skipped}).otherwise(pl.struct(key).is_unique())"
        self._add_method(check, "pl.LazyFrame", key, keyless, f"return data.lazyframe.select({test})")

    def _add_arguments(self, check: Check, name: str) -> None:
        arguments = _field_arguments(check, self.columns[name])
        # In Polars NaN is above every number, and a field takes each argument once.
        if types.kind(self.columns[name]) != "float" and self.fields[name].keys().isdisjoint(arguments):
            self.fields[name] |= arguments
        else:
            test = " & ".join(_expression(self._value(name), *argument) for argument in arguments.items())
            self._add_method(check, "pl.LazyFrame", f"return data.lazyframe.select(({test}).fill_null(True))")

    def _add_method(self, check: Check, returns: str, *body: str) -> None:
        signature = f"def {self._identifier(check.name)}(cls, data: pa.PolarsData) -> {returns}:"
        self.methods += ["", "    @pa.dataframe_check", f"    {signature}", *(f"        {line}" for line in body)]

    def _value(self, name: str) -> str:
        return f"pl.col({name!r})" + (".fill_nan(None)" if types.kind(self.columns[name]) == "float" else "")

    def _identifier(self, name: str) -> str:
        """A free name in the class. pandera skips those that start with an underscore."""
        identifier = re.sub(r"\W+", "_", name, flags=re.ASCII)
        identifier = identifier if identifier[:1].isalpha() else f"x{identifier}"
        while identifier in self.taken:
            identifier += "_"
        self.taken.add(identifier)
        return identifier


def _dtype(type_: str) -> str | None:
    """None for most nested types: pandera would refuse a struct's new fields, which only warn here."""
    if types.shape(type_) == "list":
        item = _DTYPES.get(types.parts(type_)[ITEMS], "")
        if item == "pl.Datetime":  # In a list, the bare class matches every unit and zone.
            item += "('us')"
        return f"Annotated[pl.List, {item}]" if item.startswith("pl.") else None
    if types.kind(type_) == "decimal":
        whole, scale = exact.digits(type_)
        return f"Annotated[pl.Decimal, {whole + scale}, {scale}]"
    return _DTYPES.get(type_)


def _field_arguments(check: Check, type_: str) -> dict[str, Any]:
    """The check as arguments of `pa.Field`, which skips NULL as checks do."""
    match check:
        case values.NonNegative():
            return {"ge": _constant(0, type_)}
        case values.Between():
            bounds = {"ge": check.min, "le": check.max}
            return {key: _constant(bound, type_) for key, bound in bounds.items() if bound is not None}
        case values.Containment() | values.Exclusion():
            given = [value for value in check.values if value is not None]
            listed = values.listed_texts(given) if type_ == TEXT else [_constant(value, type_) for value in given]
            return {"isin" if isinstance(check, values.Containment) else "notin": listed}
        case text.Length() if type_ == TEXT:
            return {"str_length": {"min_value": check.min, "max_value": check.max}}
        case text.Pattern() if type_ == TEXT and for_rust(check.regex):
            return {"str_contains": for_rust(check.regex)}
        case text.Format(format="uuid" | "ip" | "number") if type_ == TEXT:
            return {"str_contains": f"^(?:{text.FORMATS[check.format]})$"}
    raise _Inexact(_NO_TRANSLATION)


def _expression(value: str, key: str, argument: Any) -> str:
    """An argument of `pa.Field` as a Polars expression."""
    if key == "str_length":
        bounds = {"ge": argument["min_value"], "le": argument["max_value"]}
        length = f"{value}.str.len_chars()"
        return " & ".join(_expression(length, key, bound) for key, bound in bounds.items() if bound is not None)
    method = {"isin": "is_in", "notin": "is_in", "str_contains": "str.contains"}.get(key, key)
    return f"{'~' if key == 'notin' else ''}{value}.{method}({argument!r})"


def _constant(written: Any, type_: str) -> Any:
    """The value of the type that equals a bound or a listed value."""
    kind = types.kind(type_)
    try:
        constant = exact.number_or_time(written)
    except ValueError:
        raise _Inexact(_NO_TRANSLATION) from None
    if kind == "date" and type(constant) is date:
        return constant
    if kind not in NUMBERS or isinstance(constant, date) or exact.number_literal(constant, type_) is None:
        raise _Inexact(_NO_TRANSLATION)
    if kind == "float":
        return exact.nearest_float(constant, type_)
    return int(constant) if kind == "integer" else exact.in_steps_of(type_, constant, upwards=True)
