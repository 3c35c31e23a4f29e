"""Prepares a process for legacy code, without loading TensorFlow before that code does.

`estimator_kit.pth` loads this file as Python starts if ESTIMATOR_KIT is set, so it imports next to
nothing.
"""

from __future__ import annotations

import os

from estimator_kit.compat import import_hooks
from estimator_kit.compat.legacy import own_code, redirect
from estimator_kit.compat.legacy.ecosystem import old_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

_started: list[bool] = []


def from_environment() -> None:
    """Does what ESTIMATOR_KIT asks for.

    If the variable comes from a script, this process may be any installed program. It then gets
    nothing until it runs the user's own code, or legacy code in it imports TensorFlow.
    """
    if _started:  # Python may read a `.pth` file twice.
        return
    _started.append(True)
    value = os.environ["ESTIMATOR_KIT"]
    mode = value.removesuffix(own_code.INHERITED)

    def install() -> None:
        if mode.strip().lower() not in ("tf1", "tf2"):
            redirect.before_tensorflow_loads(install)  # A second try must fail too.
            raise ValueError(f"ESTIMATOR_KIT is {mode!r}. Set it to tf1 or tf2, or unset it.")
        install_for_script(tf1 := mode.strip().lower() == "tf1")

        from estimator_kit.compat.legacy import hints

        hints.add_to_tracebacks(tf1)

    def prepare() -> None:
        if is_prepared:
            return
        is_prepared.append(True)
        redirect.stop_watching(prepare_for_tensorflow)
        old_names.restore()
        redirect.before_tensorflow_loads(install)
        for library in ("numpy", "yaml"):  # `from numpy import array` comes before TensorFlow.
            import_hooks.after_import(library, _restore_calls)

    def prepare_for_tensorflow(name: str, importer: FrameType) -> None:
        if redirect.loads_tensorflow(name) and not redirect.is_modern(importer.f_globals):
            prepare()

    is_prepared: list[bool] = []
    if value.endswith(own_code.INHERITED):
        own_code.assume_installed_program()
        own_code.when_it_runs(prepare)
        redirect.watch_imports(prepare_for_tensorflow)
    else:
        prepare()
        own_code.when_it_runs(lambda: own_code.pass_on(mode))


def _restore_calls(_: object) -> None:
    from estimator_kit.compat.legacy.ecosystem import old_calls

    old_calls.restore()


def install_for_script(tf1: bool) -> None:
    from estimator_kit import installation

    installation.install_for_script(tf1)

    from estimator_kit.compat.legacy import restoring
    from estimator_kit.storage import fall_back
    from estimator_kit.tpu.pod import joining

    def repair(folder: str) -> None:
        if pod := joining.current():
            pod.run_on_first_host(lambda: fall_back.repair(folder))
        else:
            fall_back.repair(folder)

    restoring.check_first(repair, fall_back.replacement)
