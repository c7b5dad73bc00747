"""Importing a script as `extensions.NAME.script`.

Its files get an `__import__` of their own, which answers for `modules` and `gradio`. Neither name changes
for the rest of the process.
"""

import ast
import builtins
import importlib
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from plimsoll.textgen.adapter.namespace import lacking
from plimsoll.textgen.adapter.paths import AnchorPaths
from plimsoll.textgen.adapter.script import Script

_PARENT = "extensions"


def running_scripts() -> list[Script]:
    """In the order in which they were switched on."""
    return [each.script for each in reversed(sys.meta_path) if isinstance(each, Importer) and each.script]


class Importer:
    """On `sys.meta_path` for as long as its extension is on."""

    def __init__(self, folder: Path, modules: object, gradio: object) -> None:
        self.script: Script | None = None
        self._folder = folder
        self._modules = modules
        self._gradio = gradio
        self._package = f"{_PARENT}.{folder.name.replace('.', '_')}"
        self._roots = {folder}  # and the folders of other extensions that it has imported from
        self._specs: dict[str, ModuleSpec] = {}
        self._builtins = vars(builtins) | {"__import__": self._import}

    def load(self) -> Script:
        _forget(self._package)
        sys.meta_path.insert(0, self)
        importlib.invalidate_caches()
        try:
            self.script = Script(self._folder.name, importlib.import_module(f"{self._package}.script"))
        except BaseException:
            self.unload()
            raise
        return self.script

    def unload(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        for name, spec in list(self._specs.items()):
            if getattr(sys.modules.get(name), "__spec__", None) is spec:
                _forget(name)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == _PARENT:
            return PathFinder.find_spec(name) or ModuleSpec(name, None, is_package=True)
        if spec := self._package_spec(name) or self._file_spec(name, path):
            self._specs[name] = spec
        return spec

    def _package_spec(self, name: str) -> ModuleSpec | None:
        parent, _, last = name.rpartition(".")
        folder = self._folder if name == self._package else self._folder.parent / last
        if parent != _PARENT or not folder.is_dir():
            return None
        self._roots = {*self._roots, folder}
        start = folder / "__init__.py"
        loader = _Loader(name, start, folder, self._builtins) if start.is_file() else None
        spec = ModuleSpec(name, loader, origin=str(start) if loader else None, is_package=True)
        spec.submodule_search_locations, spec.has_location = [str(folder)], bool(loader)
        return spec

    def _file_spec(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """Also for a file that is imported by its bare name, once the script has extended `sys.path`."""
        if not any(map(self._root_of, path or sys.path)) or not (spec := PathFinder.find_spec(name, path)):
            return None
        if isinstance(spec.loader, SourceFileLoader) and (root := self._root_of(spec.loader.path)):
            spec.loader = _Loader(name, Path(spec.loader.path), root, self._builtins)
            return spec
        return None

    def _root_of(self, path: object) -> Path | None:
        return next((root for root in self._roots if f"{path}/".startswith(f"{root}/")), None)

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> object:
        first = name.partition(".")[0]
        if level == 0 and first == "modules":
            return self._textgen_module(name, fromlist or ())
        if level == 0 and name == "gradio":
            return self._gradio
        module = builtins.__import__(name, globals, locals, fromlist or (), level)
        return self._gradio if level == 0 and first == "gradio" and not fromlist else module

    def _textgen_module(self, name: str, wanted: Sequence[str]) -> object:
        module: object = self._modules
        for part in name.split(".")[1:]:
            module = getattr(module, part, None)
        if missing := [f"{name}.{each}" for each in wanted if each != "*" and not hasattr(module, each)]:
            raise ImportError(lacking(" and ".join(missing)))
        if module is None:
            raise ImportError(lacking(name))
        return module if wanted else self._modules


def _forget(package: str) -> None:
    for name in [name for name in list(sys.modules) if f"{name}.".startswith(f"{package}.")]:
        del sys.modules[name]
    parent, _, last = package.rpartition(".")
    if parent in sys.modules:
        vars(sys.modules[parent]).pop(last, None)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: Path, folder: Path, names: dict[str, Any]) -> None:
        super().__init__(name, str(path))
        self._folder = folder
        self._builtins = names

    def get_code(self, fullname: str | None) -> CodeType:
        """Never cached: the code holds this folder's path, and textgen may read the same files."""
        tree = AnchorPaths(self._folder).visit(ast.parse(self.get_data(self.path), self.path))
        code: CodeType = compile(tree, self.path, "exec", dont_inherit=True)
        return code

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._builtins
        super().exec_module(module)
