"""Holds whether the project's files are Python 2, for this process and its children.

Every process with ESTIMATOR_KIT set loads this file, so it imports next to nothing.
"""

import os

FLAG = "--python2"
VARIABLE = "ESTIMATOR_KIT_PYTHON2"
HELP = "Convert the project's own files from Python 2 as they are imported."

_YES = ("1", "true", "yes", "on")
_NO = ("", "0", "false", "no", "off")


def choose() -> None:
    """Records that the project is Python 2. It keeps any packages that the variable names."""
    if not is_chosen():
        os.environ[VARIABLE] = "1"


def is_chosen() -> bool:
    """Returns whether the flag or the variable has asked for Python 2."""
    return _value().lower() not in _NO


def installed_packages() -> list[str]:
    """Returns the installed packages that the variable names, which count as the project's."""
    if _value().lower() in (*_YES, *_NO):
        return []
    return [name.strip() for name in _value().split(",")]


def _value() -> str:
    return os.environ.get(VARIABLE, "").strip()
