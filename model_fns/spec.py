"""Chooses between EstimatorSpec and TPUEstimatorSpec."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.compat.model import replicas
from estimator_kit.contract.display import display
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.infeed import named_tensors
from estimator_kit.contract.keys import LOG_EVERY_PARAM
from model_fns.replicas import mean_over_replicas, on_tpu
from model_fns.scalar_log import ScalarLog

_Modes = tf.estimator.ModeKeys


def make_spec(
    mode: str,
    params: Any,
    *,
    config: Any = None,
    scalars: Mapping[str, tf.Tensor] | None = None,
    **fields: Any,
) -> Any:
    """Returns a TPUEstimatorSpec on a TPU and an EstimatorSpec elsewhere, by the TPU's rules.

    Args:
        mode: the model_fn's `mode`.
        params: the model_fn's `params`.
        config: the model_fn's `config`. Without it, `scalars` reach the log but no event file.
        scalars: values to log with the loss, averaged over the replicas. They are logged every
            `params["log_every_steps"]` steps, or else every `config.save_summary_steps`.
        **fields: the arguments of TPUEstimatorSpec, such as `loss`, `train_op`, `predictions`,
            `eval_metrics` and `scaffold_fn`.
    """
    _check_outfeed(mode, fields)
    if scalars and mode == _Modes.TRAIN and fields.get("loss") is not None:
        fields |= _logging_fields(scalars, params, config, fields)
    spec = tf.compat.v1.estimator.tpu.TPUEstimatorSpec(mode, **fields)
    return spec if on_tpu(params) else spec.as_estimator_spec()


def _check_outfeed(mode: str, fields: Mapping[str, Any]) -> None:
    """Refuses the fields that a TPU could not send back to its host."""
    if "eval_metric_ops" in fields:
        raise UsageError("A TPU has no eval_metric_ops. Give eval_metrics=(metric_fn, tensors).")
    if mode == _Modes.PREDICT and not isinstance(fields.get("predictions"), dict):
        raise UsageError("A TPU needs the predictions as a dict of tensors.")
    outfeed = {name: fields[name][1] for name in ("eval_metrics", "host_call") if fields.get(name)}
    if mode == _Modes.PREDICT:
        outfeed["predictions"] = fields["predictions"]
    for field, tensors in outfeed.items():
        for name, tensor in named_tensors(tensors, field):
            if tensor.shape.rank == 0:
                raise UsageError(
                    f"{name} is a scalar, and a TPU joins its replicas' tensors along their first "
                    "axis. Reshape it to [1]."
                )


def _logging_fields(
    scalars: Mapping[str, tf.Tensor], params: Any, config: Any, fields: Mapping[str, Any]
) -> dict[str, Any]:
    """Returns the spec's fields that log the scalars: none if the driver fetches them."""
    if fields.get("host_call"):
        raise UsageError("The scalars use the spec's one host_call. Give one or the other.")
    given = {"loss": fields["loss"], **scalars}
    scalars = {name: tf.reshape(tf.cast(each, tf.float32), []) for name, each in given.items()}
    if replicas.in_sync() > 1:  # On a TPU, the host call takes the mean.
        means = mean_over_replicas(tf.stack(list(scalars.values())), params)
        scalars = dict(zip(scalars, tf.unstack(means), strict=True))
    driver = display.get()
    if driver and not on_tpu(params):
        driver.scalars = scalars
        return {}
    summary_steps = config.save_summary_steps if config else None
    log = ScalarLog(
        names=list(scalars),
        every_steps=params.get(LOG_EVERY_PARAM) or summary_steps or 100,
        summary_dir=config.model_dir if config and config.is_chief else None,
    )
    with tf.control_dependencies([fields.get("train_op")] if "train_op" in fields else []):
        step = tf.compat.v1.train.get_global_step().read_value()
    values = tf.stack(list(scalars.values()))
    return {
        "host_call": (log.host_fn, [tf.cast(step, tf.int64)[None], values[None]]),
        "training_hooks": [*(fields.get("training_hooks") or []), log],
    }
