"""Gives the mode "U" of `open`, which Python 3.11 dropped, to the modules that spell it out.

`builtins.open` stays as it is. A library that kept a stand-in for it would bypass whatever replaces
it later, such as the guard of a dry run.
"""

import builtins
import re
import sys
from types import CodeType, FrameType
from typing import Any

from estimator_kit.compat.legacy import redirect
from estimator_kit.compat.legacy.ecosystem import call_sites
from estimator_kit.compat.legacy.ecosystem.lenient import Lenient
from estimator_kit.compat.patches import Patch, Scope

_OPEN = Patch(
    "builtins:open",
    Scope.LEGACY,
    "Stays as it is, but a module that spells out the mode `U` gets an `open` that accepts it",
)
_OLD_MODE = re.compile(r"[rbt]{0,2}U[rbt]{0,2}")

# By id, as hashing a code object reads all of it.
_searched: dict[int, CodeType] = {}


def _open_without_u(real: Any, file: Any, mode: str, *args: Any, **kwargs: Any) -> Any:
    rest = mode.replace("U", "")
    return real(file, rest if "r" in rest else f"r{rest}", *args, **kwargs)


RETRIES = {"invalid mode: '.*U": _open_without_u}


class _Open(Lenient):
    """Stands in for `open` in one module, and retries without the `U`."""

    @property
    def real(self) -> Any:
        """Whatever `builtins.open` is at the time of the call."""
        return builtins.open


def restore() -> None:
    """From now on, serves each module at its first import statement."""
    with _OPEN.applying():
        redirect.watch_imports(_watch)


def serve(code: CodeType, module: dict[str, Any]) -> None:
    """Gives a module an `open` of its own, if its code has such a mode."""
    if sys.version_info < (3, 11) or id(code) in _searched:
        return
    _searched[id(code)] = code
    if _spells_the_mode(code) and call_sites.only_calls(code, "open"):
        module.setdefault("open", _Open(builtins.open, "builtins:open", RETRIES))


def _watch(_: str, importer: FrameType) -> None:
    module = importer.f_globals
    is_pythons = str(module.get("__name__")).partition(".")[0] in sys.stdlib_module_names
    if not is_pythons and redirect.expects_numpy_1(module):
        serve(importer.f_code, module)


def _spells_the_mode(code: CodeType) -> bool:
    """Returns whether the code mentions `open`, and has a constant such as `rU`."""
    parts = list(call_sites.with_nested(code))
    if not any("open" in part.co_names for part in parts):
        return False
    constants = [each for part in parts for each in part.co_consts]
    defaults = [each for group in constants if isinstance(group, tuple) for each in group]
    return any(isinstance(x, str) and _OLD_MODE.fullmatch(x) for x in (*constants, *defaults))
