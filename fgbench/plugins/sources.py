"""A snapshot of the user's modules, and an importer that serves it.

Workers import from the snapshot. So they need not see the user's folder, an edit in the middle of
a run changes nothing, and no stale .pyc is ever used.
"""

import ast
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, spec_from_loader
from pathlib import Path
from typing import Any, Self

from fgbench.errors import InputError


def digest_of(named_contents: Iterable[tuple[str, bytes]]) -> str:
    """Line endings do not count, as version control may change them."""
    digest = hashlib.sha256()
    for name, content in sorted(named_contents):
        digest.update(name.encode() + hashlib.sha256(content.replace(b"\r\n", b"\n")).digest())
    return digest.hexdigest()[:16]


def is_installed(path: Path) -> bool:
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(path.is_relative_to(home) for home in homes)


@dataclass(frozen=True)
class Sources:
    module: str
    digest: str
    #: The folder from which `module` is imported, or "" if it is installed and so is not shipped.
    root: str = ""
    #: For each module: its name, its file within the root, and its source.
    files: tuple[tuple[str, str, bytes], ...] = ()

    @classmethod
    def of(cls, module: str, folder: Path | None = None) -> Self:
        """A module, and all that it imports from its own folder. `folder` is searched first."""
        top = module.partition(".")[0]
        spec = PathFinder.find_spec(top, [str(folder)]) if folder else None
        if spec is None and folder and (folder / f"{top}.py").is_file():
            PathFinder.invalidate_caches()  # written within the resolution of the folder's time
            spec = PathFinder.find_spec(top, [str(folder)])
        spec = spec or find_spec(top)
        places = spec and (list(spec.submodule_search_locations or []) or [str(spec.origin)])
        if not places or not Path(places[0]).exists():
            where = f"in {folder} or " if folder else ""
            raise InputError(f"there is no module {top!r} {where}among the installed packages")
        home = Path(places[0]).absolute()
        if is_installed(home) or home.suffix not in ("", ".py"):
            files = [home] if home.is_file() else [*home.rglob("*.py"), *home.rglob("*.so")]
            contents = ((str(file.relative_to(home)), file.read_bytes()) for file in files)
            return cls(module, digest_of(contents), "" if is_installed(home) else str(home.parent))
        found = tuple(_collect(module, home.parent))
        digest = digest_of((file, source) for _, file, source in found)
        return cls(module, digest, str(home.parent), found)

    def install(self) -> None:
        """Make `import` give these sources from now on."""
        if not self.root and Sources.of(self.module).digest != self.digest:
            raise InputError(f"the installed {self.module} is not the one that the run began with")
        if self.root and self.root not in sys.path:
            sys.path.append(self.root)  # for extension modules, and imports that no reading finds
        if _IMPORTER not in sys.meta_path:
            sys.meta_path.insert(0, _IMPORTER)
        ours = {name: (str(Path(self.root) / file), source) for name, file, source in self.files}
        if all(_IMPORTER.modules.get(name) == entry for name, entry in ours.items()):
            return
        for name, (file, _) in ours.items():
            loaded = sys.modules.get(name)
            theirs = getattr(loaded, "__file__", None) or file
            if name not in _IMPORTER.modules and Path(theirs).resolve() != Path(file).resolve():
                raise InputError(f"{file} has the name of the module {theirs}; rename it")
            sys.modules.pop(name, None)
            # A folder without __init__.py still holds the old module as an attribute.
            parent, _, child = name.rpartition(".")
            getattr(sys.modules.get(parent), "__dict__", {}).pop(child, None)
        _IMPORTER.modules.update(ours)


def _collect(module: str, root: Path) -> Iterator[tuple[str, str, bytes]]:
    waiting, seen = [module], set()
    while waiting:
        name = waiting.pop()
        if not name or name in seen or name.partition(".")[0] == "fgbench":
            continue
        seen.add(name)
        parent = name.rpartition(".")[0]
        waiting.append(parent)
        stem = name.replace(".", "/")
        file = next(
            (f for f in (f"{stem}/__init__.py", f"{stem}.py") if (root / f).is_file()), None
        )
        if file:
            source = (root / file).read_bytes()
            yield name, file, source
            package = name if file.endswith("/__init__.py") else parent
            waiting.extend(_imports(source, root / file, package))


def _imports(source: bytes, path: Path, package: str) -> Iterator[str]:
    """Every name that might be a module that the source imports, inside functions too."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", None) or 1
        raise InputError(f"{path}: line {line}: {getattr(error, 'msg', error)}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            anchor = package.rsplit(".", node.level - 1)[0] if node.level else ""
            base = ".".join(filter(None, (anchor, node.module)))
            yield from (f"{base}.{alias.name}" for alias in node.names)


class _Importer(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    def __init__(self) -> None:
        self.modules: dict[str, tuple[str, bytes]] = {}

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name in self.modules:
            return spec_from_loader(name, self)
        if any(other.startswith(f"{name}.") for other in self.modules):
            # A folder without __init__.py, which this machine may not have.
            return PathFinder.find_spec(name, path) or ModuleSpec(name, None, is_package=True)
        return None

    def get_filename(self, name: str) -> str:
        return self.modules[name][0]

    def get_data(self, path: str) -> bytes:
        shipped = dict(self.modules.values())
        return shipped[path] if path in shipped else Path(path).read_bytes()


_IMPORTER = _Importer()
