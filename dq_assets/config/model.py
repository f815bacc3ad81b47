"""The base of every model, shared field types, and validation errors with file and line."""

import re
from collections.abc import Iterable, Mapping, Set
from datetime import time, timedelta
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Literal, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError

from dq_assets.config.yaml_reader import where
from dq_assets.errors import DqError, did_you_mean


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, raw: Any) -> Any:
        if not isinstance(raw, Mapping):
            return raw
        given = cls.normalize_keys(dict(raw))
        valid = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in valid:
                split = given[key] is None and not str(key).isidentifier()  # As in {condition: c in (1, 2)}.
                hint = "Put quotes around a value that holds a comma." if split else did_you_mean(str(key), valid)
                shown = re.sub(r"://.*", "://…", str(key))  # A route that lacks its `url:` holds a secret.
                raise PydanticCustomError(
                    "unknown_key", "`{key}` is not a known key. {hint}", {"key": shown, "hint": hint}
                )
        # A key with nothing after it is as good as absent.
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def normalize_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Turns accepted synonyms and short forms into the fields' own keys."""
        return given


def parse[M: Model](model: type[M], raw: Any, location: object = None, context: Mapping[str, Any] | None = None) -> M:
    try:
        return model.model_validate(raw, context=context)
    except ValidationError as invalid:
        error = invalid.errors(include_input=False)[0]
    path, message = list(error["loc"]), error["msg"].removeprefix("Value error, ")
    key = next((part for part in reversed(path) if isinstance(part, str)), None)
    if error["type"] == "unknown_key":
        path.append(error["ctx"]["key"])
    elif error["type"] == "missing":
        message = f"`{key}` is missing. Add it."
    elif error["type"] in ("model_type", "dict_type"):
        message = f"{f'`{key}`' if key else 'This'} should hold keys and values, as in `{{key: value}}`."
    elif error["type"] == "tuple_type":
        message = f"`{key}` should be a list, as in `[a, b]`."
    elif key:
        message = f"`{key}`: {message.rstrip('.')}" + ("" if message.endswith("?") else ".")
    raise DqError(message, where(raw, *path) or location)


def listed(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        return [value]
    return sorted(value, key=str) if isinstance(value, Set) else list(value)


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def number(value: Any) -> Decimal:
    """An exact number from `1000`, `1_000`, `1e3` or `95%`."""
    text = str(value).strip()
    try:
        parsed = Decimal(text[:-1]) / 100 if text.endswith("%") else Decimal(text)
    except InvalidOperation:
        parsed = Decimal("NaN")
    if not parsed.is_finite() or abs(parsed.adjusted()) > 308:
        raise ValueError(f"`{text}` is not a number. Write it like 1000, 0.95 or 95%")
    return parsed


def _duration(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value
    value = str(value)
    units = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
    amount = value.lower().rstrip("abcdefghijklmnopqrstuvwxyz")
    unit = value.lower()[len(amount) :]
    if unit[:1] not in units or not units[unit[0]].startswith(unit.removesuffix("s") or unit) or unit == "ms":
        raise ValueError(f"`{value}` is not a duration. Write it like 30m, 6h or 2d")
    try:
        return timedelta(**{units[unit[0]]: float(number(amount))})
    except OverflowError:
        raise ValueError(f"`{value}` is too long") from None


def _clock(value: Any) -> Any:
    if isinstance(value, time):
        return value
    if match := re.fullmatch(r"(\d\d?)(?:[:.]([0-5]\d)(?::00)?)? ?(am|pm)?", str(value).strip().lower()):
        hour, minute, half = int(match[1]), int(match[2] or 0), match[3]
        if half and hour <= 12:
            return time(hour % 12 + (12 if half == "pm" else 0), minute)
        if not half and hour <= 23:
            return time(hour, minute)
    raise ValueError(f"`{value}` is not a time of day. Write it like 06:00")


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ValueError(f"`{name}` is not a time zone. {did_you_mean(name, sorted(available_timezones()))}") from None
    return name


NUMBER_OR_TEXT = WithJsonSchema({"type": ["number", "string"]})

Names = Annotated[tuple[str, ...], BeforeValidator(listed), WithJsonSchema({"type": ["array", "string"]})]
Number = Annotated[Decimal, BeforeValidator(number), NUMBER_OR_TEXT]
Count = Annotated[int, Field(ge=0), BeforeValidator(number), NUMBER_OR_TEXT]
Share = Annotated[Decimal, Field(ge=0, le=1), BeforeValidator(number), NUMBER_OR_TEXT]
Duration = Annotated[timedelta, Field(ge=timedelta(0)), BeforeValidator(_duration), WithJsonSchema({"type": "string"})]
Clock = Annotated[time, BeforeValidator(_clock), WithJsonSchema({"type": "string"})]
Zone = Annotated[str, AfterValidator(_zone)]
Lowered = BeforeValidator(lowered)
EngineName = Annotated[Literal["duckdb", "spark"], Lowered]
ENGINE_NAMES: tuple[str, ...] = get_args(get_args(EngineName)[0])
