"""The JSON Schemas and the reference page, generated from the models that read the YAML."""

import inspect
import json
from collections.abc import Iterator, Mapping
from typing import Any

from dq_assets.audit.check_file import CheckFile
from dq_assets.checks.check import TYPES, Check, ShareCheck
from dq_assets.config.model import Model
from dq_assets.config.project import Settings
from dq_assets.config.table import TableFile
from dq_assets.errors import DqError, did_you_mean

_FILES: dict[str, type[Model]] = {"table": TableFile, "project": Settings, "checks": CheckFile}
_SUITE = {
    "type": "object",
    "properties": {"suite": {"type": "string"}, "severity": {"enum": ["block", "warn", "quarantine"]}},
    "required": ["suite", "severity"],
    "additionalProperties": False,
}


def json_schema(kind: str) -> dict[str, Any]:
    if kind not in _FILES:
        raise DqError(f"`{kind}` is not a kind of file. {did_you_mean(kind, _FILES)}")
    schema = _FILES[kind].model_json_schema()
    for model in (schema, *schema.get("$defs", {}).values()):
        if "checks" in model.get("properties", {}):
            model["properties"]["checks"]["items"] = {"$ref": "#/$defs/Check"}
    if kind == "table":
        schema["properties"]["inputs"]["type"] = ["object", "array"]
    if kind != "project":
        checks = [_check_schema(name, check) for name, check in TYPES.items()]
        schema.setdefault("$defs", {})["Check"] = {"anyOf": [*checks, _SUITE]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _check_schema(name: str, check: type[Check]) -> dict[str, Any]:
    schema = check.model_json_schema()
    schema["properties"] |= {"type": {"const": name}} | {key: {} for key in check.other_keys}
    schema["required"] = ["type", *(key for key in schema.get("required", ()) if key != "columns")]
    return schema


def reference_page() -> str:
    lines = ["# Reference", "", "Generated from the code by `make docs`. `dq schema` prints the same as JSON Schema."]
    seen: set[type[Model]] = set()
    lines += _sections("dq.yaml", Settings, seen)
    lines += _sections("A table's file", TableFile, seen)
    lines += ["", "## Every check", *_keys(Check.model_fields), "", "## Every share check"]
    lines += _keys({key: field for key, field in ShareCheck.model_fields.items() if key not in Check.model_fields})
    lines += ["", "## Check types"]
    for name, check in sorted(TYPES.items()):
        shared = (ShareCheck if issubclass(check, ShareCheck) else Check).model_fields
        specific = {
            key: field
            for key, field in check.model_fields.items()
            if key not in shared or field.description != shared[key].description
        }
        note = " A share check." if issubclass(check, ShareCheck) else ""
        lines += [
            "",
            f"### {name}",
            "",
            " ".join(inspect.cleandoc(check.__doc__ or "").split()) + note,
            *_keys(specific),
        ]
    return "\n".join(lines) + "\n"


def _sections(title: str, model: type[Model], seen: set[type[Model]]) -> Iterator[str]:
    yield from ["", f"## {title}", *_keys(model.model_fields)]
    for key, field in model.model_fields.items():
        for inner in _arguments(field.annotation):
            if inspect.isclass(inner) and issubclass(inner, Model) and inner not in seen:
                seen.add(inner)
                yield from _sections(f"`{key}`", inner, seen)


def _arguments(annotation: Any) -> Iterator[Any]:
    """The annotation, and all the types and literal values inside it."""
    yield annotation
    for argument in getattr(annotation, "__args__", ()):
        yield from _arguments(argument)


def _keys(fields: Mapping[str, Any]) -> list[str]:
    rows = []
    for key, field in fields.items():
        default = "required" if field.is_required() else ""
        if isinstance(field.default, bool | int | float | str) and field.default != "":
            default = f"`{json.dumps(field.default)}`".replace('"', "")
        choices = ", ".join(f"`{word}`" for word in _arguments(field.annotation) if isinstance(word, str))
        meaning = " ".join(filter(None, [field.description, choices and f"One of {choices}."]))
        rows.append(f"| `{key}` | {default} | {meaning} |")
    return ["", "| Key | Default | Meaning |", "|---|---|---|", *rows] if rows else []


if __name__ == "__main__":
    print(reference_page(), end="")
