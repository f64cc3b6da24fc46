"""A user's own tools, from a Python file and the modules beside it."""

import ast
import runpy
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.machinery import ModuleSpec, PathFinder, all_suffixes
from pathlib import Path
from types import ModuleType

from onbelay.tools.errors import SetupError
from onbelay.tools.files.paths import expanded
from onbelay.tools.tool import Tool, tool


class _NeighbourFinder:
    """Finds the modules that tool files import from their own folders, and no others.

    The folder stays off `sys.path`. It may be the workspace, where a file that the agent writes
    would then stand in for a library.
    """

    def __init__(self) -> None:
        self.folders: dict[str, Path] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        folder = self.folders.get(name)
        return PathFinder.find_spec(name, [str(folder)]) if folder else None

    def add(self, name: str, folder: Path) -> None:
        if self.folders.get(name) != folder:  # another folder may have had one of that name
            for loaded in [key for key in sys.modules if key.partition(".")[0] == name]:
                del sys.modules[loaded]
        self.folders[name] = folder
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)


_NEIGHBOURS = _NeighbourFinder()


def tools_in(file: Path) -> list[Tool]:
    """Those at the top level of the file, and those in a list there that is called `tools`."""
    file = expanded(file)
    if not file.is_file():
        raise SetupError(f"There is no file {file}. Check the path of the tools.")
    folder, before = file.resolve().parent, set(sys.modules)
    sources = {file.absolute()}
    for name in _find_own_modules(file, folder):
        _NEIGHBOURS.add(name, folder)
        sources.add(folder / "__pycache__")
        sources |= {folder / f"{name}{suffix}" for suffix in ("", *all_suffixes())}
    try:
        names = runpy.run_path(str(file))
    except (Exception, SystemExit) as error:  # the user's own code
        raise SetupError(f"{file} failed with {error!r}.") from None
    # It may also have put a folder on the path by itself.
    loaded = (getattr(sys.modules[name], "__file__", None) for name in sys.modules.keys() - before)
    installed = (sys.prefix, sys.base_prefix)
    sources |= {Path(path) for path in loaded if path and not path.startswith(installed)}
    given = names["tools"] if isinstance(names.get("tools"), list) else []
    listed = [one if isinstance(one, Tool) else tool(one) for one in given if callable(one)]
    found = dict.fromkeys(value for value in [*listed, *names.values()] if isinstance(value, Tool))
    if not found:
        raise SetupError(f"{file} defines no @tool.")
    return [replace(one, sources=frozenset(sources)) for one in found]


def list_neighbour_modules() -> list[ModuleType]:
    return [sys.modules[name] for name in _NEIGHBOURS.folders if name in sys.modules]


def _find_own_modules(file: Path, folder: Path) -> set[str]:
    """The modules in the folder that the file imports, at once, later or through each other."""
    found: set[str] = set()
    waiting = [file]
    while waiting:
        for name in set(_list_imports(waiting.pop())) - found:
            if name in sys.stdlib_module_names or not PathFinder.find_spec(name, [str(folder)]):
                continue
            if name in _NEIGHBOURS.folders or not _is_installed(name):
                found.add(name)
                waiting += [*folder.glob(f"{name}.py"), *folder.glob(f"{name}/**/*.py")]
    return found


def _is_installed(name: str) -> bool:
    """A bare folder among the libraries, such as the engine's `lib`, is no package of that name."""
    others = (finder for finder in sys.meta_path if finder is not _NEIGHBOURS)
    specs = (finder.find_spec(name, None) for finder in others)
    places = (spec.origin or spec.submodule_search_locations or () for spec in specs if spec)
    return any(
        isinstance(place, str) or any(next(Path(p).rglob("*.py"), None) for p in place)
        for place in places
    )


def _list_imports(file: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError, OSError):  # running it will name the fault
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.Import(names=aliases):
                    yield from (alias.name.partition(".")[0] for alias in aliases)
                case (
                    ast.ImportFrom(module=str(name), level=0)
                    | ast.Call(
                        func=ast.Attribute(attr="import_module") | ast.Name(id="import_module"),
                        args=[ast.Constant(value=str(name)), *_],
                    )
                ):
                    yield name.partition(".")[0]
