"""Finds the team's own modules that a Python file imports, without running it."""

import ast
import sys
from collections.abc import Iterator
from functools import lru_cache
from importlib.machinery import PathFinder
from pathlib import Path

from dq_assets.config.yaml_reader import read_text

_INSTALLED = {"site-packages", "dist-packages"}


def local_modules(file: Path) -> dict[str, Path]:
    """The modules by dotted name, with those that they import in turn. Installed libraries are left out."""
    modules: dict[str, Path] = {}
    waiting = [("", file)]
    while waiting:
        importer, path = waiting.pop()
        package = importer if path.name == "__init__.py" else importer.rpartition(".")[0]
        for name in _imported_names(read_text(path), package):
            if name not in modules and (module := _file_of(name, file.parent)) and module != file:
                modules[name] = module
                waiting.append((name, module))
    return dict(sorted(modules.items()))


def is_installed(file: str | Path) -> bool:
    return bool(_INSTALLED & set(Path(file).parts))


@lru_cache(maxsize=1024)
def _imported_names(text: str, package: str) -> frozenset[str]:
    """Every name that may be a module, with the packages above it."""
    try:
        tree = ast.parse(text)
    except SyntaxError:  # Importing it will say so, with the line.
        return frozenset()
    paths = [name.split(".") for node in ast.walk(tree) for name in _names_in(node, package)]
    return frozenset(".".join(parts[: depth + 1]) for parts in paths for depth in range(len(parts)) if all(parts))


def _names_in(node: ast.AST, package: str) -> list[str]:
    match node:
        case ast.Import(names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module, names, level):
            parents = package.rsplit(".", level - 1)[:1] if level else []
            return [".".join(filter(None, [*parents, module, alias.name])) for alias in names]
        case ast.Call(ast.Name("__import__" | "import_module") | ast.Attribute(attr="import_module"), [first, *_]):
            return [str(first.value)] if isinstance(first, ast.Constant) else []
    return []


def _file_of(name: str, folder: Path) -> Path | None:
    top, relative = name.partition(".")[0], Path(*name.split("."))
    if top in sys.stdlib_module_names or top == "dq_assets":
        return None
    for base in _search_path(top, folder):
        for candidate in (base / relative / "__init__.py", base / f"{relative}.py"):
            if candidate.is_file():
                return candidate
    return None


def _search_path(top: str, folder: Path) -> Iterator[Path]:
    """The project comes before `sys.path`, which differs between the commands and Dagster's processes."""
    yield folder
    spec = PathFinder.find_spec(top)
    locations = [Path(path) for path in (spec.submodule_search_locations or [spec.origin or ""])] if spec else []
    if any(map(is_installed, locations)):
        return
    if root := next((path for path in folder.parents if (path / "dq.yaml").is_file()), None):
        # A file can put any of these on `sys.path` by itself.
        yield from (root, *sorted(root.glob("[!.]*/")), *sorted(root.glob("tables/*/")))
    yield from (location.parent for location in locations)
