"""Replaces this process with another Python, for what can only be had from the start."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from estimator_kit.compat.legacy.python2 import loading


def with_fixed_hashes(arguments: Sequence[str]) -> None:
    """Starts the command again with Python 2's habit of ordering a set alike in every run.

    Otherwise a vocabulary that is made from a set would differ between training and prediction.
    The new process also reports comparisons of bytes with text, for `advice`. Nothing happens
    unless `arguments` end this process's own command line.
    """
    if not arguments or sys.orig_argv[-len(arguments) :] != list(arguments):
        return
    if "PYTHONHASHSEED" not in os.environ or not sys.flags.bytes_warning:
        os.environ.setdefault("PYTHONHASHSEED", "0")
        flags = [] if sys.flags.bytes_warning else ["-b"]
        _become([*flags, *sys.orig_argv[1:]])


def under_run_if_a_script() -> None:
    """Hands `python script.py` to `run`, as Python compiles that one file past every hook."""
    script = sys.argv[0]
    if not os.path.isfile(script) or not loading.is_the_projects(script):
        return
    flags = sys.orig_argv[1 : -len(sys.argv)]
    mode = os.environ["ESTIMATOR_KIT"].partition(",")[0].strip().lower()
    release = {"tf1": ["--tf1"], "tf2": []}.get(mode, [f"--written-for={mode}"])
    _become([*flags, "-m", "estimator_kit.run", *release, *sys.argv])


def _become(arguments: Sequence[str]) -> NoReturn:
    os.execv(sys.executable, [sys.executable, *arguments])
