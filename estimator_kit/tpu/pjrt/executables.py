"""Compiles each program once: in a process, and through JAX's persistent cache across restarts."""

import collections
import functools
import os
from collections.abc import Sequence
from typing import Any

import platformdirs

from estimator_kit.compat import settings
from estimator_kit.contract.errors import UsageError
from estimator_kit.tpu.pod.pod import Pod
from estimator_kit.tpu.xla import loop, marker_functions
from estimator_kit.tpu.xla.computation import Computation

_MOST_KEPT = 8  # Training, evaluation and prediction, of more than one model.


class Executable:
    """A compiled program, and the function that answers its calls to the host.

    Graphs whose steps lower to the same program share one, and take turns at it.
    """

    run: Any
    on_host: marker_functions.OnHost

    def __init__(self, computation: Computation, devices: Sequence[Any]) -> None:
        self.program = loop.DeviceLoop(computation, devices, lambda *call: self.on_host(*call))


_kept: collections.OrderedDict[object, Executable] = collections.OrderedDict()


def compile_or_reuse(
    computation: Computation, devices: Sequence[Any], pod: Pod | None
) -> Executable:
    """Returns the executable of a step, which is an earlier one if the program is the same.

    Raises:
        loop.CompilerRefused: XLA cannot compile it.
        UsageError: the pod's hosts have built different steps.
    """
    if not pod:  # JAX would keep only the first host's, and that one would wait for the others.
        _keep_compilations_on_disk()
    new, key = Executable(computation, devices), ("", *devices)

    def earlier(digest: str) -> Any:
        nonlocal key
        key = digest, *devices
        if pod and len(set(pod.gather(digest, "launch"))) > 1:
            raise UsageError(
                "The hosts have built different steps. Give each the same code, flags and data. "
                "If the model_fn draws constants or goes through a set, seed it and set "
                "PYTHONHASHSEED=0."
            )
        return _kept[key].run if key in _kept else None

    new.run = new.program.compile(earlier)
    _kept[key] = _kept.pop(key, new)
    if len(_kept) > _MOST_KEPT:
        _kept.popitem(last=False)
    return _kept[key]


@functools.cache
def _keep_compilations_on_disk() -> None:
    folder = os.path.join(platformdirs.user_cache_dir("estimator-kit"), "xla")
    settings.keep_jax_compilations_in(folder)
