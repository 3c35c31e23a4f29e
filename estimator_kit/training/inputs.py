"""Learns what the driver needs to know about an input_fn."""

import math
from typing import Any

import tensorflow as tf

from estimator_kit import contract
from estimator_kit.contract import InputFn, UsageError, call_with_accepted, name_of
from estimator_kit.training.estimator import is_built_by_kit

_Modes = tf.estimator.ModeKeys


def taking_params(input_fn: InputFn) -> InputFn:
    """TPUEstimator refuses an input_fn without `params`, which a plain Estimator allows."""

    def adapted(params: Any, mode: str, config: Any) -> Any:
        return call_with_accepted(input_fn, params=params, mode=mode, config=config)

    return adapted


def check(input_fn: InputFn, model_fn: Any) -> None:
    contract.check_signature(input_fn, "an input_fn", 0, ("params", "mode", "config"))
    label_range = getattr(input_fn, "label_range", None)
    if label_range and is_built_by_kit(model_fn):
        model_fn.head.check_labels(*label_range, name_of(input_fn))


def check_evaluation_infeed(input_fn: InputFn, estimator: Any) -> None:
    """Finds before training what the evaluation would refuse after it."""
    with tf.Graph().as_default():
        contract.check_infeed(*_batch(input_fn, estimator, _Modes.EVAL))


def feature_specs(input_fn: InputFn, estimator: Any) -> Any:
    """Returns the structure of a batch's features, with a TypeSpec for each tensor."""
    with tf.Graph().as_default():
        features, _ = _batch(input_fn, estimator, _Modes.TRAIN)
        return tf.nest.map_structure(tf.type_spec_from_value, features)


def eval_steps(input_fn: InputFn, estimator: Any, limit: int | None) -> int | None:
    """Returns how many steps cover the data, or None to go on until it ends."""
    examples = getattr(input_fn, "num_examples", None)
    if examples is not None and not getattr(input_fn, "repeats", False):
        steps = math.ceil(examples / estimator.params["eval_batch_size"])
        return min(steps, limit or steps)
    batches = tf.data.INFINITE_CARDINALITY if examples else _count_batches(input_fn, estimator)
    if batches > 0:
        return min(batches, limit or batches)
    if limit or (batches == tf.data.UNKNOWN_CARDINALITY and not estimator.params["use_tpu"]):
        return limit
    if batches == 0:
        raise UsageError(f"{name_of(input_fn)} has no batch to evaluate. Lower --eval-batch-size.")
    problem = "never ends" if batches == tf.data.INFINITE_CARDINALITY else "has an unknown length"
    raise UsageError(
        f"The evaluation input {name_of(input_fn)} {problem}. "
        "Give the number of batches to evaluate as --eval-steps."
    )


def _count_batches(input_fn: InputFn, estimator: Any) -> int:
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        made = _call_on_host(input_fn, estimator, _Modes.EVAL)
        if not isinstance(made, tf.data.Dataset):
            return tf.data.UNKNOWN_CARDINALITY
        try:
            return int(session.run(made.cardinality()))
        except tf.errors.OpError:  # It needs a table or a variable that only a real run has.
            return tf.data.UNKNOWN_CARDINALITY


def _batch(input_fn: InputFn, estimator: Any, mode: str) -> tuple[Any, Any]:
    made = _call_on_host(input_fn, estimator, mode)
    if isinstance(made, tf.data.Dataset):
        made = tf.compat.v1.data.make_initializable_iterator(made).get_next()
    return (made[0], made[1]) if isinstance(made, tuple | list) else (made, None)


def _call_on_host(input_fn: InputFn, estimator: Any, mode: str) -> Any:
    """Calls the input_fn as a run without a TPU would."""
    tf.compat.v1.train.create_global_step()
    batch_size = estimator.params["train_batch_size" if mode == _Modes.TRAIN else "eval_batch_size"]
    params = estimator.params | {"use_tpu": False, "batch_size": batch_size}
    return taking_params(input_fn)(params, mode, estimator.config)
