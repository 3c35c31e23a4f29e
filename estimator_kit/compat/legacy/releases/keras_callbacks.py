"""Has Keras's callbacks stop and restore a model when they did in the named release."""

import inspect
from typing import Any

from estimator_kit.compat.legacy.releases import history

_STOPPING = "keras.callbacks:EarlyStopping"


@history.before("2.16", f"{_STOPPING}.on_train_end", "it restored weights only if it stopped a run")
def _restore_only_after_a_stop(end: Any, callback: Any, logs: Any = None) -> None:
    best_weights = callback.best_weights
    if not callback.stopped_epoch:
        callback.best_weights = None
    end(callback, logs)
    callback.best_weights = best_weights


@history.before("2.12", f"{_STOPPING}.on_epoch_end", "an epoch that improved could end the run")
def _stop_after_any_epoch(watch: Any, callback: Any, epoch: int, logs: Any = None) -> None:
    watch(callback, epoch, logs)
    if history.is_before("2.5") and callback.best_epoch == epoch and callback.wait:
        callback.best_weights = None  # It kept none until an epoch improved.
    is_watched = callback.get_monitor_value(logs) is not None
    if is_watched and callback.wait >= callback.patience and (epoch or history.is_before("2.7")):
        is_an_old_best = history.is_before("2.5") and not callback.wait
        if not is_an_old_best:
            callback.stopped_epoch, callback.model.stop_training = epoch, True
            if callback.best_weights is not None:
                callback.model.set_weights(callback.best_weights)


@history.before("2.5", f"{_STOPPING}.on_train_begin", "the baseline was the first best value")
def start_from_the_baseline(begin: Any, callback: Any, logs: Any = None) -> None:
    """Begins to watch a run, which must beat the baseline to count as better."""
    begin(callback, logs)
    if callback.baseline is not None:
        callback.best = callback.baseline


@history.before(
    "2.13", "keras.callbacks:CSVLogger.on_epoch_end", "a validation that never ran had no columns"
)
def log_only_the_given(log: Any, callback: Any, epoch: int, logs: Any = None) -> None:
    """Logs an epoch, in the columns that the first one had."""
    if callback.keys is None:
        callback.keys = sorted(logs or {})
    log(callback, epoch, logs)


@history.before("2.7", f"{_STOPPING}.__init__", "it wanted a name to rise just if `acc` was in it")
def rise_only_for_accuracy(initialize: Any, *args: Any, **kwargs: Any) -> None:
    """Makes the callback, with the direction that the old rule gives its metric."""
    given = inspect.signature(initialize).bind(*args, **kwargs)
    if given.arguments.get("mode") not in ("min", "max"):
        given.arguments["mode"] = "max" if "acc" in given.arguments.get("monitor", "") else "min"
    initialize(*given.args, **given.kwargs)
