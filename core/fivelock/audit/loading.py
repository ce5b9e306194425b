"""Loading the function to audit from a Python file. This runs the file, with the caller's own rights."""

import inspect
import sys
from pathlib import Path
from types import ModuleType

from fivelock.audit.calling import Mechanism
from fivelock.spec.errors import BadInput, nearest

_MODULE_NAME = "fivelock_audited"


def load_function(target: str) -> Mechanism:
    """Runs the file of `FILE.py:FUNCTION` afresh, as an import would. The name may be dotted: `counter.release`."""
    file, _, name = target.rpartition(":")
    if not file or not name:
        raise BadInput(f'"{target}" names no function. Write FILE.py:FUNCTION, such as noise.py:release.')
    found: object = _run(Path(file))
    for part in name.split("."):
        if not hasattr(found, part):
            offered = [other for other in dir(found) if other[0] != "_" and callable(getattr(found, other, None))]
            raise BadInput(f'{file} has no "{name}". {nearest(part, offered)}')
        found = getattr(found, part)
    if not callable(found):
        raise BadInput(f'"{name}" in {file} is not a function. Name one that takes an input and returns a number.')
    try:
        inspect.signature(found).bind(0.0)
    except TypeError as error:
        raise BadInput(
            f'"{name}" in {file} must take exactly one input ({error}). Wrap it in a function that fixes the others.'
        ) from None
    except ValueError:
        pass  # Compiled functions may have no signature to read.
    return found


def _run(path: Path) -> ModuleType:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    module = ModuleType(_MODULE_NAME)
    module.__file__ = str(path.resolve())
    # Dataclasses look their module up by name, and the file may import its neighbours, even inside a function.
    sys.modules[_MODULE_NAME] = module
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    try:
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise BadInput(
            f"{path} failed to load ({type(error).__name__}: {error}). Make it run as an import, with any script "
            'under `if __name__ == "__main__":`.'
        ) from None
    return module
