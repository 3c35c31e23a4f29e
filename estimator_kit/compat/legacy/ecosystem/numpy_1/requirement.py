"""Stops legacy code where the installed NumPy cannot compute as NumPy 1 did.

Every process with ESTIMATOR_KIT set loads this file, so it imports next to nothing.
"""

from __future__ import annotations

import os
import sys

from estimator_kit.compat.legacy import own_code, redirect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

FLAG = "--numpy2"
VARIABLE = "ESTIMATOR_KIT_NUMPY2"
HELP = "Accept NumPy 2's arithmetic and printing, which change some results."

# NumPy 2.2 has dropped the old arithmetic. 2.1 has it for one thread at a time, and only Python
# 3.12 and later can reach a thread that is already running.
_FIRST_UNFIT = (2, 2) if sys.version_info >= (3, 12) else (2, 1)
# As in the extra `contrib`. NumPy 2.0 has no wheels for Python 3.13.
_TO_INSTALL = "2.1.3" if sys.version_info >= (3, 13) else "2.0.2"


def accept_numpy_2() -> None:
    """Leaves NumPy's results as they are today, in this process and its children."""
    os.environ[VARIABLE] = "1"


def is_numpy_2_accepted() -> bool:
    """Returns whether the user has asked for today's results."""
    return os.environ.get(VARIABLE, "").strip().lower() in ("1", "true", "yes", "on")


def is_fit() -> bool:
    """Returns whether the installed NumPy can compute as NumPy 1 did. It does not import NumPy."""
    from estimator_kit.compat import versions

    return versions.minor(version()) < _FIRST_UNFIT


def version() -> str:
    """Returns NumPy's version, or "" if it is not installed."""
    from estimator_kit.compat import versions

    loaded = getattr(sys.modules.get("numpy"), "__version__", None)
    return loaded or versions.installed("numpy") or ""


def problem() -> str | None:
    """Returns why legacy code must not run on this NumPy, or None if it may."""
    if is_numpy_2_accepted() or is_fit():
        return None
    return (
        f"NumPy {version()} cannot compute as NumPy 1 did, so legacy code would get other results "
        "without an error."
    )


def state() -> str:
    """Returns a sentence on whose arithmetic legacy code gets here, with the fix if it stops."""
    if is_numpy_2_accepted():
        return f"Legacy code gets NumPy {version()}'s own arithmetic, as {VARIABLE} is set"
    if is_fit():
        return "Legacy code gets NumPy 1's arithmetic and printing"
    return f"Legacy code stops, as this NumPy lacks NumPy 1's arithmetic. To fix it:\n  {command()}"


def command() -> str:
    """Returns the shell command that installs a NumPy that can."""
    from estimator_kit.compat import versions

    return versions.command_to_hold_back("numpy", _TO_INSTALL)


def check() -> None:
    """Raises VersionError if there is a `problem`."""
    from estimator_kit.compat import versions

    if found := problem():
        raise versions.VersionError(
            f"{found} To fix it:\n  {command()}\nIn a notebook, then restart the kernel. Or "
            f"accept NumPy 2's arithmetic with {FLAG}, {VARIABLE}=1 or install(numpy2=True)."
        )


def check_when_needed() -> None:
    """Has the process end with the message of `check` once legacy code would meet NumPy.

    An installed program, such as pip or TensorBoard, runs on. One that was written for an old
    TensorFlow gives itself away by importing it.
    """
    has_legacy_code = False

    def watch(name: str, importer: FrameType) -> None:
        nonlocal has_legacy_code
        has_legacy_code = has_legacy_code or _is_legacy_code(name, importer)
        meets_numpy = "numpy" in sys.modules or name.partition(".")[0] == "numpy"
        if has_legacy_code and (meets_numpy or redirect.loads_tensorflow(name)):
            redirect.stop_watching(watch)  # The check has imports of its own.
            try:
                check()
            except ImportError as error:
                redirect.watch_imports(watch)  # A notebook lives on, and may try again.
                # Scripts catch ImportError, and would go on without NumPy.
                print(f"error: {error}", file=sys.stderr)
                ending = SystemExit(str(error))  # pytest hides what is printed, but shows this.
                ending.code = 2
                raise ending from None

    redirect.watch_imports(watch)


def _is_legacy_code(name: str, importer: FrameType) -> bool:
    """Returns whether the import of the module `name` shows that legacy code is running."""
    module = importer.f_globals
    is_our_command = module.get("__package__") == "estimator_kit"
    is_building_a_package = "setuptools.build_meta" in sys.modules  # pip runs its `setup.py`.
    if is_our_command or is_building_a_package or redirect.is_modern(module):
        return False
    if own_code.is_own(module):
        return True
    return redirect.loads_tensorflow(name) and not own_code.is_command(module)
