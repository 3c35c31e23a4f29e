"""Makes an unchanged script, which every host of a pod runs, act as one program.

Each host takes itself for the chief. The first one writes the files and keeps the time for all.
"""

import contextlib
import functools
import inspect
import os
import secrets
import tempfile
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from tensorflow_estimator.python.estimator.tpu import tpu_estimator

from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.tpu import pod_input
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing

_WRITERS = [
    Patch(target, Scope.POD, "Only the first host writes, and the others wait for its result")
    for target in (
        "python.training.saver:Saver.save",
        "python.training.training_util:write_graph",
        "estimator.estimator:Estimator._export_all_saved_models",
        "estimator.exporter:BestExporter.export",
        "estimator.exporter:LatestExporter.export",
    )
]
_EVENT_FILES = [
    Patch(target, Scope.POD, "Sends the events of all but the first host to a temporary folder")
    for target in (
        "python.summary.writer.writer:FileWriter.__init__",
        "python.ops.gen_summary_ops:create_summary_file_writer",
    )
]
_TIMERS = Patch(
    "python.training.basic_session_run_hooks:SecondOrStepTimer.should_trigger_for_step",
    Scope.POD,
    "Goes by the first host's clock, so that all hosts save and evaluate at the same step",
)
_LOOP_LENGTH = Patch(
    "estimator.tpu.tpu_estimator:_TPUStopAtStepHook._next_iterations",
    Scope.POD,
    "Takes the first host's, as a length in seconds would differ",
)
_RUN = Patch(
    "python.training.monitored_session:_HookedSession.run",
    Scope.POD,
    "Stops the training on all hosts after the same loop",
)
_TRAIN = Patch(
    "estimator.tpu.tpu_estimator:TPUEstimator.train",
    Scope.POD,
    "Holds SIGTERM back until the last checkpoint is saved",
)
_EVALUATE = Patch(
    "estimator.tpu.tpu_estimator:TPUEstimator.evaluate",
    Scope.POD,
    "Returns the first host's metrics, where each host evaluates on its own CPU",
)


class Pod(Protocol):
    """What these patches need of a pod. `estimator_kit.tpu.pod.pod.Pod` implements it."""

    rank: int
    is_interrupted: bool
    compares_inputs: bool
    shares_files: bool

    @property
    def is_in_step(self) -> bool:
        """Whether the other hosts are running the same Python as this thread."""

    def share(self, value: Any, topic: str) -> Any:
        """Returns the first host's value."""

    def gather(self, value: Any, topic: str) -> list[Any]:
        """Returns every host's value, by rank."""

    def run_on_first_host(self, act: Callable[[], Any]) -> Any:
        """Calls `act` on the first host alone, and gives every host its result."""

    def deferring_sigterm(self) -> contextlib.AbstractContextManager[None]:
        """Returns a context within which a SIGTERM only sets `is_interrupted`."""


def keep_in_step(pod: Pod) -> None:
    """Patches saving, timers, training, evaluation and input to act together on all hosts."""

    def run_on_first_host(write: Any, *args: Any, **kwargs: Any) -> Any:
        act = functools.partial(write, *args, **kwargs)
        return pod.run_on_first_host(act) if pod.is_in_step and pod.shares_files else act()

    def by_first_hosts_clock(is_due: Any, timer: Any, step: int) -> bool:
        is_timed = timer._every_secs is not None and pod.is_in_step
        return pod.share(bool(is_due(timer, step)), "script") if is_timed else is_due(timer, step)

    def first_hosts_length(length: Any, hook: Any, *steps: Any) -> int:
        hook._next_iteration_count = pod.share(int(length(hook, *steps)), "script")
        return hook._next_iteration_count

    def run(run_hooks: Any, session: Any, *args: Any, **kwargs: Any) -> Any:
        values = run_hooks(session, *args, **kwargs)
        if any(isinstance(hook, tpu_estimator._TPUStopAtStepHook) for hook in session._hooks):
            wishes = pod.gather(bool(session._should_stop or pod.is_interrupted), "script")
            session._should_stop = any(wishes)
        return values

    def train(method: Any, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        defers = pod.is_in_step and estimator._ctx._use_tpu
        if defers:
            newest = os.path.basename(estimator.latest_checkpoint() or "none")
            seen = pod.gather(newest, "script")
            if len(set(seen)) > 1:
                raise UsageError(
                    f"The hosts see other checkpoints: {listing(seen)}. Give the Estimator a "
                    "model_dir that all of them share."
                )
        with pod.deferring_sigterm() if defers else contextlib.nullcontext():
            return method(estimator, *args, **kwargs)

    def evaluate(method: Any, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        metrics = method(estimator, *args, **kwargs)
        if not (pod.is_in_step and estimator._ctx._use_tpu) or estimator._ctx._eval_on_tpu:
            return metrics
        numbers = {k: np.asarray(x) for k, x in metrics.items() if not isinstance(x, bytes)}
        shared = pod.share(numbers, "script")
        # Indexing with () makes a scalar of an array without axes, and leaves any other as it is.
        return metrics | {name: array.copy()[()] for name, array in shared.items()}

    def from_every_host(digest: Any) -> list[Any]:
        return pod.gather(digest, "input") if pod.is_in_step or pod.compares_inputs else [digest]

    for patch in _WRITERS:
        patch.wrap(run_on_first_host)
    if pod.rank > 0:
        for patch in _EVENT_FILES:
            patch.wrap(_write_to_scratch)
    _TIMERS.wrap(by_first_hosts_clock)
    _LOOP_LENGTH.wrap(first_hosts_length)
    _RUN.wrap(run)
    _TRAIN.wrap(train)
    _EVALUATE.wrap(evaluate)
    seed = pod.share(secrets.randbits(31), "start")
    pod_input.build_only_own_pipeline(pod.rank, seed, from_every_host)


@functools.cache
def _scratch() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="events-", ignore_cleanup_errors=True)


def _write_to_scratch(make: Any, *args: Any, **kwargs: Any) -> Any:
    call = inspect.signature(make).bind(*args, **kwargs)
    call.arguments["logdir"] = _scratch().name
    return make(*call.args, **call.kwargs)
