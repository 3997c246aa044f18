"""An object from a user's own Python file, named as `file.py:name`."""

import importlib.util
import sys
from pathlib import Path

from proxygap.errors import InputError

_MODULE = "proxygap_user_"


def names_python_object(spec: str) -> bool:
    return spec.endswith(".py") or spec.rpartition(":")[0].endswith(".py")


def absolute(spec: str) -> str:
    file, _, name = spec.rpartition(":")
    return f"{Path(file).expanduser().resolve()}:{name}"


def any_imported() -> bool:
    return any(name.startswith(_MODULE) for name in list(sys.modules))


def import_object(spec: str) -> object:
    """Run the file as `python file.py` would find its imports, and return the named object."""
    if spec.endswith(".py"):
        raise InputError(f"Say what to take from {spec}, as in {spec}:NAME.")
    file, _, name = spec.rpartition(":")
    path = Path(file).expanduser().resolve()
    module_spec = importlib.util.spec_from_file_location(f"{_MODULE}{path.stem}", path)
    if not path.is_file() or module_spec is None:
        raise InputError(f"{file} does not exist.")
    module = sys.modules[module_spec.name] = importlib.util.module_from_spec(module_spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        # From source: bytecode is reused by size and whole second, so it can miss a quick edit.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"Importing {file} raised {type(error).__name__}: {error}") from error
    if not hasattr(module, name):
        defined = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise InputError(f"{file} has no {name!r}. It defines: {', '.join(defined) or 'no functions'}.")
    return getattr(module, name)
