"""A property's type, and its `logicalTypeOptions`."""

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

from dq_assets.onboarding.importers import patterns
from dq_assets.onboarding.importers.arguments import Constant, Untranslatable, translate
from dq_assets.onboarding.importers.column_types import ColumnType, column_type
from dq_assets.onboarding.importers.conditions import Entry, rule
from dq_assets.onboarding.importers.draft import Draft, is_set
from dq_assets.onboarding.importers.odcs.elements import Element
from dq_assets.onboarding.importers.ranges import Range
from dq_assets.onboarding.table_files import type_text
from dq_assets.sql import types
from dq_assets.sql.trees import template

# For each logical type, ours, and the kinds of physical type that hold only such values.
_LOGICAL = {
    "string": ("text", ("text",)),
    "integer": ("bigint", ("integer",)),
    "number": ("double", types.NUMBERS),
    "boolean": ("boolean", ("boolean",)),
    "date": ("date", types.TIMES),  # Before version 3.1 it meant timestamps too.
    "timestamp": ("timestamp", types.TIMES),
    "time": ("text", ("text",)),
}
_FORMATS = {"email": "email", "uuid": "uuid"}  # `url` wants a host, which a `uri` need not have.
_ISO_FORMATS = ("yyyy-MM-dd", "yyyy-MM-ddTHH:mm:ssZ")  # The type `date` or `timestamp` says as much.


def add_type(draft: Draft, column: Element, dialect: str) -> None:
    with draft.attempt(f"the type of {column.label}"):
        draft.keys["columns"][column.path] = type_text(types.canonical(_type(draft, column, dialect)))


def _type(draft: Draft, element: Element, dialect: str) -> str:
    if children := element.children():
        parts = {child.steps[-1]: _type(draft, child, dialect) for child in children}
        return types.holding("list" if types.ITEMS in parts else "struct", parts)
    physical, logical = _physical(element, dialect), element.given.get("logicalType")
    type_, kinds = _LOGICAL.get(str(logical), (None, ()))
    if physical:
        is_whole = logical == "integer" and physical.name.endswith(", 0)")
        if logical and logical != "string" and types.kind(physical.name) not in kinds and not is_whole:
            draft.skip(f"logicalType of {element.label}", f"Its `physicalType` is declared, which is not `{logical}`.")
        type_ = physical.name
    if not type_:
        raise Untranslatable(f"The contract does not say all that {element.label} holds. Declare it in `columns:`.")
    is_zoned = is_set((element.given.get("logicalTypeOptions") or {}).get("timezone"))
    return "timestamptz" if type_ == "timestamp" and is_zoned else type_


def _physical(element: Element, dialect: str) -> ColumnType | None:
    written = element.given.get("physicalType")
    return column_type(written, dialect) if written else None


def add_options(draft: Draft, element: Element, dialect: str) -> None:
    options = dict(element.given.get("logicalTypeOptions") or {})
    with suppress(Untranslatable):  # Its type is listed already.
        if (physical := _physical(element, dialect)) and physical.max_length:
            check = _length("max", element, physical.max_length)
            draft.add(f"physicalType of {element.label}", [{**check, "allow_empty": True}])
    for inclusive, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        # Before version 3.1, the exclusive keys were switches for the other two.
        if str(options.get(exclusive)).lower() in ("true", "false"):
            options[exclusive] = options.pop(inclusive, None) if is_set(options[exclusive]) else None
    for key, value in options.items():
        with draft.attempt(label := f"{key} of {element.label}"):
            if value is None or _is_covered(element, key, value):
                continue
            if key not in _OPTIONS:
                raise Untranslatable
            check = translate(_OPTIONS[key], {"element": element, "value": value})
            draft.add(label, [{**check, "allow_empty": True}])


def _is_covered(element: Element, key: str, value: Any) -> bool:
    """Whether the option asks for nothing, or for what the type and the `required` properties ensure."""
    logical = element.given.get("logicalType")
    if key == "required":
        return set(value) <= {child.given.get("name") for child in element.children()}
    return (
        (key == "timezone" and logical == "timestamp")
        or (key == "uniqueItems" and not is_set(value))
        or (key == "format" and logical in ("date", "timestamp") and value in _ISO_FORMATS)
    )


def _bound(element: Any, value: Constant, is_least: bool, strict: bool) -> Entry:
    allowed = Range(value, None, strict_min=strict) if is_least else Range(None, value, strict_max=strict)
    if limits := allowed.limits():
        return {"type": "between", "column": element.path, **limits}
    return rule(element.every(allowed.holds))


def _length(end: str, element: Any, value: int) -> Entry:
    return {"type": "length", "column": element.path, end: value}


def _each_value(condition: str, element: Any, value: Decimal) -> Entry:
    return rule(element.every(lambda item: template(condition, x=item, n=value)))


def _pattern(element: Any, value: str) -> Entry:
    return {"type": "pattern", "column": element.path, "regex": patterns.pattern(value, patterns.ECMASCRIPT)}


def _format(element: Any, value: str) -> Entry:
    if value not in _FORMATS:
        raise Untranslatable
    return {"type": "format", "column": element.path, "format": _FORMATS[value]}


def _unique_items(element: Any, value: bool) -> Entry:
    return rule(element.every(lambda item: template("LIST_UNIQUE(:x) = LIST_COUNT(:x)", x=item)))


def _multiple_of(element: Any, value: Decimal) -> Entry:
    if value <= 0 or value % 1:
        raise Untranslatable("Floats are not exact multiples of a fraction. Write it as a `rule` with a tolerance.")
    return _each_value(":x % :n = 0", element, value)


_OPTIONS: dict[str, Callable[..., Entry]] = {
    "minimum": partial(_bound, is_least=True, strict=False),
    "maximum": partial(_bound, is_least=False, strict=False),
    "exclusiveMinimum": partial(_bound, is_least=True, strict=True),
    "exclusiveMaximum": partial(_bound, is_least=False, strict=True),
    "minLength": partial(_length, "min"),
    "maxLength": partial(_length, "max"),
    "minItems": partial(_each_value, "LENGTH(:x) >= :n"),
    "maxItems": partial(_each_value, "LENGTH(:x) <= :n"),
    "uniqueItems": _unique_items,
    "multipleOf": _multiple_of,
    "pattern": _pattern,
    "format": _format,
}
