"""Decides when a process with ESTIMATOR_KIT set is prepared. `installation` says what it gets.

`estimator_kit.pth` loads this file as Python starts, so it imports next to nothing.
"""

from __future__ import annotations

import os

from estimator_kit.compat.legacy import own_code, redirect
from estimator_kit.compat.legacy.python2 import choice as python2_choice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

_has_started = False


def from_environment() -> None:
    """Does what ESTIMATOR_KIT asks for: at once if the user has set it, and otherwise on need."""
    global _has_started
    if _has_started:  # Python may read a `.pth` file twice.
        return
    _has_started = True
    value = os.environ["ESTIMATOR_KIT"]
    if python2_choice.is_chosen():
        _prepare_for_python_2()
    if value.endswith(own_code.INHERITED):
        _prepare_on_need(value.removesuffix(own_code.INHERITED))
    else:
        _prepare(value)
        own_code.at_next_import(lambda: own_code.pass_on(value))


def _prepare_for_python_2() -> None:
    """Has the project's files converted. That cannot wait, as the first may not even parse."""
    from estimator_kit.compat.legacy.python2 import loading, restart

    restart.under_run_if_a_script()
    loading.turn_on()


def _prepare_on_need(mode: str) -> None:
    """Serves a script's child, which may be any installed program.

    It gets nothing until it runs the user's own code, or legacy code in it imports TensorFlow.
    """
    is_prepared = False

    def prepare_once() -> None:
        nonlocal is_prepared
        if not is_prepared:
            is_prepared = True
            redirect.stop_watching(watch_for_tensorflow)
            _prepare(mode)

    def watch_for_tensorflow(name: str, importer: FrameType) -> None:
        if redirect.loads_tensorflow(name) and not redirect.is_modern(importer.f_globals):
            prepare_once()

    own_code.assume_installed_program()
    own_code.at_next_import(prepare_once)
    redirect.watch_imports(watch_for_tensorflow)


def _prepare(mode: str) -> None:
    from estimator_kit import installation

    installation.prepare_from_environment(mode)
