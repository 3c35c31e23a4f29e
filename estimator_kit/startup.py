"""Prepares a process for legacy code, without loading TensorFlow before that code does.

`estimator_kit.pth` loads this file as Python starts if ESTIMATOR_KIT is set, so it imports next to
nothing.
"""

from __future__ import annotations

import os

from estimator_kit.compat import import_hooks
from estimator_kit.compat.legacy import redirect
from estimator_kit.compat.legacy.ecosystem import old_names


def from_environment() -> None:
    mode = os.environ["ESTIMATOR_KIT"]

    def install() -> None:
        if mode.strip().lower() not in ("tf1", "tf2"):
            redirect.before_tensorflow_loads(install)  # A second try must fail too.
            raise ValueError(f"ESTIMATOR_KIT is {mode!r}. Set it to tf1 or tf2, or unset it.")
        install_for_script(tf1 := mode.strip().lower() == "tf1")

        from estimator_kit.compat.legacy import hints

        hints.add_to_tracebacks(tf1)

    def restore_calls(_: object) -> None:
        from estimator_kit.compat.legacy.ecosystem import old_calls

        old_calls.restore()

    old_names.restore()
    for library in ("numpy", "yaml"):  # `from numpy import array` comes before TensorFlow.
        import_hooks.after_import(library, restore_calls)
    redirect.before_tensorflow_loads(install)


def install_for_script(tf1: bool) -> None:
    from estimator_kit import installation

    installation.install_for_script(tf1)

    from estimator_kit.compat.legacy import restoring
    from estimator_kit.storage import fall_back
    from estimator_kit.tpu.pod import joining

    def repair(folder: str) -> None:
        if pod := joining.current():
            pod.by_the_first(lambda: fall_back.repair(folder))
        else:
            fall_back.repair(folder)

    restoring.check_first(repair, fall_back.replacement)
