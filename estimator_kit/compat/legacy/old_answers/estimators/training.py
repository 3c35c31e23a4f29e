"""Restores warm starts, the times at which hooks save, and the fields of `TrainSpec`."""

import collections
import inspect
import os
import threading
from typing import Any

import tensorflow as tf
from tensorflow.python.training import checkpoint_utils
from tensorflow_estimator.python.estimator import training

from estimator_kit.compat.legacy.views import View
from estimator_kit.compat.patches import Patch, Scope

_SUMMARY_HOOK = Patch(
    "python.training.basic_session_run_hooks:SummarySaverHook.__init__",
    Scope.LEGACY,
    "Without a folder or a writer it writes nothing, as on a task that is not the chief",
)
_SAVER_HOOK = Patch(
    "python.training.basic_session_run_hooks:CheckpointSaverHook.__init__",
    Scope.TF1,
    "It takes a run for one step, which decides when it saves if a run takes several",
)
_WARM_STARTS = [
    Patch(
        f"{owner}warm_start",
        Scope.TF1,
        "Of the variables that ask for the same tensor, only the last gets it",
    )
    for owner in ("python.training.warm_starting_util:", "tensorflow:compat.v1.train.")
]
_ASSIGNMENTS = Patch(
    "python.training.warm_starting_util:checkpoint_utils",
    Scope.TF1,
    "Gathers a warm start's assignments into one",
)
_RESUME = Patch(
    "estimator.estimator:Estimator._train_with_estimator_spec",
    Scope.TF1,
    "A resumed run is warm-started too, for the variables that its saver leaves out",
)
_TRAIN_SPEC = Patch("tensorflow:compat.v1.estimator.TrainSpec", Scope.TF1, "It has three fields")

_under_way = threading.local()


def restore_for_2_15() -> None:
    """Restores what 1.15 and 2.15 agree on."""
    _SUMMARY_HOOK.wrap(_allow_no_destination)


def restore() -> None:
    """Restores what only 1.15 did."""
    _SAVER_HOOK.wrap(_count_one_step_a_run)
    for patch in _WARM_STARTS:
        patch.wrap(_give_each_tensor_once)
    _RESUME.wrap(_warm_start_a_resumed_run)
    _ASSIGNMENTS.set(View("checkpoint_utils", checkpoint_utils, init_from_checkpoint=_gather))
    _TRAIN_SPEC.set(TrainSpec)


def _allow_no_destination(initialize: Any, *args: Any, **kwargs: Any) -> None:
    given = inspect.signature(initialize).bind(*args, **kwargs)
    if given.arguments.get("output_dir") is None:
        given.arguments["output_dir"] = ""  # It passes the check, and opens no writer.
    initialize(*given.args, **given.kwargs)


def _count_one_step_a_run(initialize: Any, hook: Any, *args: Any, **kwargs: Any) -> None:
    initialize(hook, *args, **kwargs)
    hook._steps_per_run = 1


def _give_each_tensor_once(warm_start: Any, *args: Any, **kwargs: Any) -> None:
    _under_way.assignments = assignments = dict[str, Any]()
    try:
        warm_start(*args, **kwargs)
    finally:
        del _under_way.assignments
    source = args[0] if args else kwargs["ckpt_to_initialize_from"]
    checkpoint_utils.init_from_checkpoint(source, assignments)


def _gather(source: Any, assignments: dict[str, Any]) -> None:
    """Keeps assignments for the end of this thread's warm start, or else makes them now."""
    if hasattr(_under_way, "assignments"):
        _under_way.assignments.update(assignments)
    else:
        checkpoint_utils.init_from_checkpoint(source, assignments)


def _warm_start_a_resumed_run(train: Any, estimator: Any, *args: Any, **kwargs: Any) -> Any:
    """Does the warm start that Estimator now skips, unless its source has been deleted."""
    settings = estimator._warm_start_settings
    if settings and tf.train.latest_checkpoint(estimator.model_dir):
        source = checkpoint_utils._get_checkpoint_filename(settings.ckpt_to_initialize_from)
        if source and tf.compat.v1.train.checkpoint_exists(os.fsdecode(source)):
            tf.compat.v1.train.warm_start(*settings)
    return train(estimator, *args, **kwargs)


_ThreeFields = collections.namedtuple("_ThreeFields", "input_fn max_steps hooks")


class TrainSpec(_ThreeFields, training.TrainSpec):
    """What `train_and_evaluate` trains on. It takes `saving_listeners`, but not as a field."""

    saving_listeners: tuple[Any, ...] = ()

    def __new__(
        cls, input_fn: Any, max_steps: Any = None, hooks: Any = None, saving_listeners: Any = None
    ) -> "TrainSpec":
        """Checks the arguments as today's class does."""
        checked = training.TrainSpec(input_fn, max_steps, hooks, saving_listeners)
        spec = tuple.__new__(cls, checked[:3])
        spec.saving_listeners = checked.saving_listeners
        return spec

    def _replace(self, **changes: Any) -> "TrainSpec":
        listeners = changes.pop("saving_listeners", self.saving_listeners)
        spec = super()._replace(**changes)
        spec.saving_listeners = tuple(listeners)
        return spec
