"""What surrounds a properties file: the warehouse, `dbt_project.yml`, and the Jinja that reads them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Undefined, UndefinedError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from dq_assets.onboarding.importers import conditions
from dq_assets.onboarding.importers.arguments import Untranslatable
from dq_assets.onboarding.importers.dbt.scalars import read_typed
from dq_assets.onboarding.importers.draft import is_set, table_name

TEST_SECTIONS = ("data_tests", "tests")
_MAPPINGS = ("contract", "freshness", "meta")  # Config, not folders, even without a `+`.
_CALL = re.compile(r"\s*(?:env_var|ref|var|source|doc)\s*\(.+\)\s*", re.S)  # dbt takes these without braces.
_ONE_EXPRESSION = re.compile(r"\s*\{\{-?((?:(?!\}\}).)*?)-?\}\}\s*", re.S)
_DEFINITION = re.compile(r"\{%[-+]?\s*(?:test\s+|macro\s+(?:\w+__)?test_)(\w+)")
_JINJA = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
_JINJA.filters |= {"as_bool": is_set, "as_text": str, **dict.fromkeys(("as_number", "as_native"), lambda value: value)}


@dataclass
class DbtProject:
    schema: str  # Of the tables that its models become.
    adapter: str | None
    settings: Mapping[str, Any] | None = None  # `dbt_project.yml`.
    folders: tuple[str, ...] = ()  # Those of the properties file, below the models' folder.
    custom_tests: frozenset[str] = frozenset()  # The generic tests that it defines, which replace dbt's of that name.
    latest: dict[str, str] = field(default_factory=dict)  # The latest version of each model that has versions.

    @classmethod
    def around(cls, file: Path, schema: str, adapter: str | None) -> DbtProject:
        file = file.resolve()
        if not (root := next((folder for folder in file.parents if (folder / "dbt_project.yml").is_file()), None)):
            return cls(schema, adapter)
        settings = read_typed(root / "dbt_project.yml")
        return cls(schema, adapter, settings, file.parent.relative_to(root).parts[1:], _custom_tests(root, settings))

    @property
    def dialect(self) -> str:
        return self.adapter or "duckdb"

    def table_of(self, model: str, version: Any = None) -> str:
        is_latest = version is None or str(version) == self.latest.get(model)
        return table_name(self.schema, model if is_latest else f"{model}_v{version}")

    def config(self, *sections: str, names: Sequence[str] = ()) -> dict[str, Any]:
        """What a section of `dbt_project.yml` sets for the file's folder, and these names in it. The deepest wins."""
        return {
            key.removeprefix("+"): value
            for level in self._levels(sections, names)
            for key, value in level.items()
            if key.startswith("+") or key in _MAPPINGS or not isinstance(value, Mapping | None)
        }

    def tests_configured_by_name(self, folder: Path) -> list[str]:
        level = self._levels(TEST_SECTIONS)[-1]
        names = (key for key, value in level.items() if isinstance(value, Mapping) and not key.startswith("+"))
        return [name for name in names if name not in _MAPPINGS and not (folder / name).is_dir()]

    def _levels(self, sections: Sequence[str], names: Sequence[str] = ()) -> list[Mapping[str, Any]]:
        settings = self.settings or {}
        levels: list[Mapping[str, Any]] = [next(filter(None, map(settings.get, sections)), {})]
        for step in (str(settings.get("name")), *self.folders, *names):
            levels.append(levels[-1].get(step) or {})
        return levels

    def rendered(self, value: Any) -> Any:
        """The value with its Jinja evaluated."""
        if isinstance(value, Mapping):
            return {key: self.rendered(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.rendered(item) for item in value]
        if not isinstance(value, str):
            return value
        text = f"{{{{ {value} }}}}" if _CALL.fullmatch(value) else value
        if not re.search(r"\{[{%#]", text):
            return value
        names: dict[str, Any] = {"ref": self._ref, "source": self._source, "var": self._var}
        names["target"] = {"type": self.adapter or StrictUndefined("`--dialect` gives `target.type` its value")}
        try:
            if not (whole := _ONE_EXPRESSION.fullmatch(text)):
                return _JINJA.from_string(text).render(names)
            result = _JINJA.compile_expression(whole[1], undefined_to_none=False)(**names)
            return str(result) if isinstance(result, Undefined) else result  # Which raises.
        except Exception as error:  # A template can raise anything.
            raise Untranslatable(f"Its Jinja `{value.strip()}` cannot be evaluated here: {error}.") from None

    def _ref(self, *names: str, v: Any = None, version: Any = None) -> str:
        return conditions.table(self.table_of(names[-1], version if v is None else v)).sql(self.dialect)

    def _source(self, source: str, table: str) -> str:
        return conditions.table(table_name(source, table)).sql(self.dialect)

    def _var(self, name: str, *default: Any) -> Any:
        if self.settings is None:
            raise UndefinedError("there is no dbt_project.yml above the file to look the variable up in")
        shared = self.settings.get("vars") or {}
        variables = {**shared, **(shared.get(self.settings.get("name")) or {})}
        if name not in variables and not default:
            raise UndefinedError(f"dbt_project.yml does not set `{name}`")
        return self.rendered(variables[name]) if name in variables else default[0]


def _custom_tests(root: Path, settings: Mapping[str, Any]) -> frozenset[str]:
    folders = [*settings.get("macro-paths", ["macros"]), *settings.get("test-paths", ["tests"])]
    files = (file for folder in folders for file in (root / folder).rglob("*.sql") if file.is_file())
    return frozenset(name for file in files for name in _DEFINITION.findall(file.read_text("utf-8", "replace")))
