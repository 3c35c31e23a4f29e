"""Undoes what Estimator changed after 1.15, where the change gives old code another result."""

import copy
import inspect
import os
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.compat.boosted_trees import estimators as boosted_trees
from estimator_kit.compat.legacy.old_answers.estimators import (
    columns,
    exports,
    input_checkpoints,
    keras_models,
    tpu,
    training,
)
from estimator_kit.compat.patches import Patch, Scope

_BEST_EXPORTER = Patch(
    "estimator.exporter:BestExporter.export",
    Scope.LEGACY,
    "After a restart it would export whatever comes first, and delete the best model",
)
_HOST_CALLS = Patch(
    "estimator.tpu.tpu_estimator:TPUEstimatorSpec.as_estimator_spec",
    Scope.LEGACY,
    "It would take the metrics and the host call of whichever spec was made last",
)
_COMBINERS = [
    Patch(
        f"estimator.canned.dnn_linear_combined:{name}.__init__",
        Scope.LEGACY,
        "A `linear_sparse_combiner` in its old position would be lost, and turn batch norm on",
    )
    for name in ("DNNLinearCombinedEstimator", "DNNLinearCombinedEstimatorV2")
]
_STOPPING = "It takes every strategy for MultiWorkerMirroredStrategy, and refuses `run_every_secs`"
_EARLY_STOPPING = (
    Patch("estimator.early_stopping:make_early_stopping_hook", Scope.TF1, _STOPPING),
    Patch(
        "tensorflow:compat.v1.estimator.experimental.make_early_stopping_hook", Scope.TF1, _STOPPING
    ),
)
_NEW_FIELDS = Patch(
    "estimator.run_config:RunConfig._checkpoint_save_graph_def",
    Scope.TF1,
    "A default for subclasses that skip its constructor, such as `tf.contrib.learn.RunConfig`",
    adds=True,
)


def restore_results() -> None:
    """Mends what gives a wrong result, or none, to code for 1.x and for 2.x alike."""
    _BEST_EXPORTER.wrap(_export_if_best)
    _HOST_CALLS.wrap(_with_own_host_calls)
    for patch in _COMBINERS:
        patch.wrap(_with_the_combiner_by_keyword)
    training.restore_for_2_15()
    input_checkpoints.restore()
    boosted_trees.restore()


def restore_for_tensorflow_1() -> None:
    """Restores what only 1.x code counts on."""
    _NEW_FIELDS.set(True)
    for patch in _EARLY_STOPPING:
        patch.wrap(_hook_for_the_strategy)
    for module in (columns, training, exports, keras_models, tpu):
        module.restore()


def _export_if_best(
    export: Any,
    exporter: Any,
    estimator: Any,
    export_path: str,
    checkpoint_path: str,
    eval_result: dict[str, Any],
    is_the_final_export: bool,
) -> Any:
    """Holds back a process's first export if an earlier process has exported a better model."""
    folder, pattern = tf.compat.as_str_any(export_path), exporter._event_file_pattern
    if pattern and not exporter._has_exported and _holds_an_export(folder):
        # The event files hold this evaluation too, and in 32 bits.
        best = exporter._get_best_eval_result(os.path.join(estimator.model_dir, pattern))
        rounded = {k: np.float32(x) if isinstance(x, float) else x for k, x in eval_result.items()}
        if best and not exporter._compare_fn(best_eval_result=best, current_eval_result=rounded):
            best_is_another = any(rounded.get(k, x) != x for k, x in best.items())
            exporter._has_exported = best_is_another  # It then exports only what is better.
    return export(
        exporter, estimator, export_path, checkpoint_path, eval_result, is_the_final_export
    )


def _holds_an_export(folder: str) -> bool:
    if not tf.io.gfile.isdir(folder):
        return False
    return any(name.rstrip("/").isdecimal() for name in tf.io.gfile.listdir(folder))


def _with_own_host_calls(convert: Any, spec: Any) -> Any:
    calls = {"eval_metrics": spec.eval_metrics, "host_call": spec.host_call}
    spec._host_calls = {name: call for name, call in calls.items() if call is not None}
    return convert(spec)


def _with_the_combiner_by_keyword(initialize: Any, *args: Any, **kwargs: Any) -> None:
    """Passes the combiner by keyword. It was the last argument, where `batch_norm` is now."""
    names = list(inspect.signature(initialize).parameters)
    if len(args) == names.index("batch_norm") + 1 and isinstance(args[-1], str):
        initialize(*args[:-1], linear_sparse_combiner=args[-1], **kwargs)
    else:
        initialize(*args, **kwargs)


def _hook_for_the_strategy(make: Any, estimator: Any, *args: Any, **kwargs: Any) -> Any:
    """Makes the early-stopping hook, and hides from it any strategy but a multi-worker one."""
    is_estimator = isinstance(estimator, tf.compat.v1.estimator.Estimator)
    strategy = estimator._train_distribution if is_estimator else None
    if strategy and not type(strategy).__name__.startswith(("Collective", "MultiWorker")):
        estimator = copy.copy(estimator)
        estimator._config = copy.copy(estimator._config)
        estimator._config._train_distribute = None
    return make(estimator, *args, **kwargs)
