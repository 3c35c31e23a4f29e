"""The old answers of Keras's callbacks."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.keras_1x.replacing import Function, restores
from estimator_kit.compat.legacy.releases import keras_callbacks


@restores("callbacks:CallbackList._process_logs", "Logs held NumPy's numbers, not Python's")
def _process_logs(today: Function, callbacks: Any, logs: Any, is_batch_hook: bool = False) -> Any:
    return today(callbacks, logs, is_batch_hook) if logs is None or tf.executing_eagerly() else logs


@restores("callbacks:EarlyStopping.on_epoch_end", "It could stop after the first epoch")
def _watch(_: Function, callback: Any, epoch: int, logs: Any = None) -> None:
    value = callback.get_monitor_value(logs)
    if value is None:
        return
    if callback.monitor_op(value - callback.min_delta, callback.best):
        callback.best, callback.wait = value, 0
        if callback.restore_best_weights:
            callback.best_weights = callback.model.get_weights()
        return
    callback.wait += 1
    if callback.wait >= callback.patience:
        callback.stopped_epoch, callback.model.stop_training = epoch, True
        if callback.best_weights is not None:
            callback.model.set_weights(callback.best_weights)


@restores("callbacks:EarlyStopping.on_train_end", "It restored weights only if it stopped the run")
def _stop_watching(_: Function, callback: Any, logs: Any = None) -> None:
    if callback.stopped_epoch > 0 and callback.verbose > 0:
        print(f"Epoch {callback.stopped_epoch + 1:05d}: early stopping")


@restores("callbacks:ModelCheckpoint.on_train_batch_end", "`save_freq` counted samples")
def _save_after_batch(_: Function, callback: Any, batch: int, logs: Any = None) -> None:
    callback.on_batch_end(batch, logs)
    if callback.save_freq == "epoch":
        return
    callback._batches_seen_since_last_saving += (logs or {}).get("size", 1)
    if callback._batches_seen_since_last_saving >= callback.save_freq:
        callback._batches_seen_since_last_saving = 0
        callback._save_model(epoch=callback._current_epoch, batch=batch, logs=logs)


@restores("callbacks:History.on_train_begin", "Each `fit` began it anew")
def _begin_history(today: Function, callback: Any, logs: Any = None) -> None:
    today(callback, logs)
    callback.history = {}


restores("callbacks:EarlyStopping.on_train_begin", "The baseline was the first best value")(
    keras_callbacks.start_from_the_baseline
)
restores("callbacks:CSVLogger.on_epoch_end", "A validation that never ran had no columns")(
    keras_callbacks.log_only_the_given
)
restores("callbacks:EarlyStopping.__init__", "It wanted a name to rise just if `acc` was in it")(
    keras_callbacks.rise_only_for_accuracy
)
