"""The train-op and loop helpers of `tf.contrib.training`, which must work without tf-slim."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.training import evaluation
from typing_extensions import override

Gradients = list[tuple[Any, tf.Variable]]

_THE_GLOBAL_STEP = 0


def _map_values(gradients: Gradients, change: Callable[[tf.Tensor, tf.Variable], Any]) -> Gradients:
    """Applies `change` to each gradient, or to the values of a sparse one. None stays None."""

    def changed(gradient: Any, variable: tf.Variable) -> Any:
        if isinstance(gradient, tf.IndexedSlices):
            values = change(gradient.values, variable)
            return tf.IndexedSlices(values, gradient.indices, gradient.dense_shape)
        return None if gradient is None else change(gradient, variable)

    return [(changed(gradient, variable), variable) for gradient, variable in gradients]


def clip_gradient_norms(gradients_to_variables: Gradients, max_norm: Any) -> Gradients:
    """Clips each gradient to `max_norm` by its own norm."""
    return _map_values(gradients_to_variables, lambda values, _: tf.clip_by_norm(values, max_norm))


def clip_gradient_norms_fn(max_norm: Any) -> Callable[[Gradients], Gradients]:
    """Returns `clip_gradient_norms` as a `transform_grads_fn`."""
    return functools.partial(clip_gradient_norms, max_norm=max_norm)


def multiply_gradients(
    grads_and_vars: Gradients, gradient_multipliers: dict[Any, Any]
) -> Gradients:
    """Scales gradients by their variables' multipliers, whose keys are variables or names."""
    factors = {
        key if isinstance(key, str) else key.op.name: x for key, x in gradient_multipliers.items()
    }
    return _map_values(
        grads_and_vars,
        lambda values, variable: values * tf.cast(factors.get(variable.op.name, 1), values.dtype),
    )


def add_gradients_summaries(grads_and_vars: Gradients) -> list[tf.Tensor]:
    """Adds and returns a histogram of each gradient, and a scalar of its norm."""
    summaries = []
    for gradient, variable in grads_and_vars:
        if gradient is not None:
            values, name = getattr(gradient, "values", gradient), variable.op.name
            summaries.append(tf.summary.histogram(f"{name}_gradient", values))
            summaries.append(tf.summary.scalar(f"{name}_gradient_norm", tf.global_norm([values])))
    return summaries


def create_train_op(
    total_loss: tf.Tensor,
    optimizer: Any,
    global_step: Any = _THE_GLOBAL_STEP,
    update_ops: Any = None,
    variables_to_train: Any = None,
    transform_grads_fn: Any = None,
    summarize_gradients: bool = False,
    gate_gradients: int = tf.train.Optimizer.GATE_OP,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    check_numerics: bool = True,
) -> tf.Tensor:
    """Returns the loss, as a tensor that also runs the update ops and takes a step."""
    if global_step is _THE_GLOBAL_STEP:
        global_step = tf.train.get_or_create_global_step()
    if update_ops is None:
        update_ops = tf.get_collection(tf.GraphKeys.UPDATE_OPS)
    with tf.control_dependencies(update_ops):
        loss = tf.identity(total_loss)
    gradients = optimizer.compute_gradients(
        loss,
        variables_to_train,
        gate_gradients=gate_gradients,
        aggregation_method=aggregation_method,
        colocate_gradients_with_ops=colocate_gradients_with_ops,
    )
    gradients = transform_grads_fn(gradients) if transform_grads_fn else gradients
    if summarize_gradients:
        with tf.name_scope("summarize_grads"):
            add_gradients_summaries(gradients)
    step = optimizer.apply_gradients(gradients, global_step=global_step)
    with tf.name_scope("train_op"), tf.control_dependencies([step]):
        train_op = tf.check_numerics(loss, "The loss") if check_numerics else tf.identity(loss)
    tf.add_to_collection(tf.GraphKeys.TRAIN_OP, train_op)
    return train_op


def train(
    train_op: Any,
    logdir: str | None,
    master: str = "",
    is_chief: bool = True,
    scaffold: Any = None,
    hooks: Any = None,
    chief_only_hooks: Any = None,
    save_checkpoint_secs: int | None = 600,
    save_summaries_steps: int | None = 100,
    config: Any = None,
    max_wait_secs: int = 7200,
    run_metadata: Any = None,
) -> Any:
    """Runs `train_op` until a hook says to stop, and returns its last value."""
    if logdir is None and is_chief and (save_checkpoint_secs or save_summaries_steps):
        raise ValueError("Saving checkpoints or summaries needs a logdir.")
    loss = None
    with tf.train.MonitoredTrainingSession(
        master, is_chief, logdir, scaffold, hooks, chief_only_hooks, save_checkpoint_secs,
        save_summaries_steps, config=config, max_wait_secs=max_wait_secs,
    ) as session:  # fmt: skip
        while not session.should_stop():
            loss = session.run(train_op, run_metadata=run_metadata)
    return loss


def evaluate_repeatedly(
    checkpoint_dir: str,
    master: str = "",
    scaffold: Any = None,
    eval_ops: Any = None,
    feed_dict: Any = None,
    final_ops: Any = None,
    final_ops_feed_dict: Any = None,
    eval_interval_secs: float = 60,
    hooks: Any = None,
    config: Any = None,
    max_number_of_evaluations: int | None = None,
    timeout: float | None = None,
    timeout_fn: Any = None,
) -> Any:
    """Evaluates each new checkpoint, and returns the last values of `final_ops`."""
    graph, results = tf.get_default_graph(), None
    checkpoints = tf.train.checkpoints_iterator(
        checkpoint_dir, eval_interval_secs, timeout, timeout_fn
    )
    scaffold = scaffold or tf.train.Scaffold()
    for count, checkpoint in enumerate(checkpoints, 1):
        graph._unsafe_unfinalize()  # Each evaluation adds the op that counts its steps.
        results = evaluation._evaluate_once(
            checkpoint,
            master,
            scaffold,
            eval_ops,
            feed_dict,
            final_ops,
            final_ops_feed_dict,
            hooks,
            config,
        )
        if count == max_number_of_evaluations:
            break
    return results


class SummaryAtEndHook(tf.train.SessionRunHook):
    """Writes the summaries once, when the session ends."""

    def __init__(
        self,
        log_dir: Any = None,
        summary_writer: Any = None,
        summary_op: Any = None,
        feed_dict: Any = None,
    ) -> None:
        if log_dir is None and summary_writer is None:
            raise ValueError("Give a log_dir or a summary_writer.")
        self._log_dir, self._writer = log_dir, summary_writer
        self._given_op, self._feed_dict = summary_op, feed_dict

    @override
    def begin(self) -> None:
        self._op = tf.summary.merge_all() if self._given_op is None else self._given_op
        self._step = tf.train.get_or_create_global_step()

    @override
    def end(self, session: Any) -> None:
        if self._op is not None:
            writer = self._writer or tf.summary.FileWriterCache.get(self._log_dir)
            writer.add_summary(*session.run([self._op, self._step], self._feed_dict))
            writer.flush()
