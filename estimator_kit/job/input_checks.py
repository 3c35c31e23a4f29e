"""Learns what the driver needs to know about an input_fn."""

import contextlib
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.config.options import Options
from estimator_kit.console import say
from estimator_kit.contract import infeed
from estimator_kit.contract.built import BuiltInputFn, BuiltModelFn, recording_input_calls
from estimator_kit.contract.calling import (
    InputFn,
    ModelFn,
    call_with_accepted,
    check_signature,
    name_of,
)
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import BAD_VALUE
from estimator_kit.contract.labels import PlacedLabel
from estimator_kit.pretrained.model import TOKENIZER_FILE
from estimator_kit.process import memory
from estimator_kit.storage import checkpoints

ITERATOR_INITIALIZERS = "iterator_initializers"

_Modes = tf.estimator.ModeKeys
_DATA_ERRORS = (tf.errors.DataLossError, tf.errors.InvalidArgumentError, tf.errors.NotFoundError)
_BAD_VALUE = re.compile(f"{BAD_VALUE}(.*?) : Tensor had")
_MEMORY_ADVICE = (
    "Lower --train-batch-size, --eval-batch-size or --image-size, or make the model smaller, as "
    "with a smaller N in --id-columns. What was saved before is whole."
)


def taking_params(input_fn: InputFn) -> InputFn:
    """Adapts an input_fn to TPUEstimator, which demands `params` where Estimator does not."""

    def adapted(params: Any, mode: str, config: Any) -> Any:
        whole = tf.distribute.InputContext()
        made = call_with_accepted(
            input_fn, params=params, mode=mode, config=config, input_context=whole
        )
        if "context" in params:  # On a TPU, whose own refusal would name no feature.
            infeed.check_infeed(*_features_and_labels(getattr(made, "element_spec", made)))
        return made

    return adapted


def check(input_fn: InputFn, model_fn: ModelFn) -> None:
    """Refuses an input_fn that cannot be called, or whose labels the model cannot use."""
    check_signature(input_fn, "an input_fn", 0, ("params", "mode", "config", "input_context"))
    if isinstance(input_fn, BuiltInputFn) and isinstance(model_fn, BuiltModelFn):
        _, labels = input_fn.example_specs()
        if labels is None:
            raise UsageError(
                f"{name_of(input_fn)} has no labels. Name them with --label-column, give "
                "features.npy,labels.npy, or put each class's images in a folder."
            )
        _check_vocabulary(input_fn, model_fn)
        _check_labels(input_fn.label_extremes(), model_fn)
        if isinstance(labels, Mapping):
            _check_several_labels(input_fn, model_fn, labels)
        elif labels.shape.rank == 1 or (labels.shape.rank == 0 and labels.dtype.is_floating):
            _try_first_labels(input_fn, model_fn, labels)


def check_nothing_left_out(inputs: Iterable[InputFn | None], model_dir: str) -> None:
    """Refuses to begin a run on a part of a folder's data. One that has begun may go on."""
    if checkpoints.on_disk(model_dir):
        return
    for input_fn in inputs:
        if isinstance(input_fn, BuiltInputFn):
            input_fn.source.refuse_data_left_out()


def _check_vocabulary(input_fn: BuiltInputFn, model_fn: BuiltModelFn) -> None:
    """Refuses text that was cut into other tokens than the pretrained model knows."""
    needed = model_fn.sidecars().get(TOKENIZER_FILE)
    if not needed:
        return
    used = input_fn.sidecars().get(TOKENIZER_FILE)
    if used and json.loads(needed)["model"] != json.loads(used)["model"]:
        raise UsageError(
            f"The tokens of {name_of(input_fn)} are not the pretrained model's. Give open_source "
            "the same `pretrained`, and the run a new model directory."
        )


def _check_several_labels(
    input_fn: BuiltInputFn, model_fn: BuiltModelFn, specs: Mapping[str, tf.TensorSpec]
) -> None:
    with tf.Graph().as_default():
        model_fn.label_weights({k: tf.zeros([1, *x.shape], x.dtype) for k, x in specs.items()})
    for column in input_fn.label_columns():
        for label, place in column.extremes:
            model_fn.check_label(label, place, column.name)


def _try_first_labels(input_fn: BuiltInputFn, model_fn: BuiltModelFn, spec: tf.TensorSpec) -> None:
    """Runs the head's own check, which would otherwise fail in the first step."""
    with tf.Graph().as_default() as graph:
        model_fn.label_weights(tf.compat.v1.placeholder(spec.dtype, [1, *spec.shape]))
    if not any(op.type == "CheckNumerics" for op in graph.get_operations()):
        return
    with failures_explained(input_fn, None):
        labels = input_fn.first_labels()
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        try:
            session.run(model_fn.label_weights(tf.constant(labels)))
        except tf.errors.InvalidArgumentError as error:
            _raise_bad_value(input_fn, error)
            raise


def _raise_bad_value(input_fn: InputFn, error: Exception) -> None:
    """Raises UsageError if the error comes from one of our checks on a value."""
    if found := _BAD_VALUE.search(str(error)):
        raise UsageError(f"In {name_of(input_fn)}: {found[1]}") from error


@contextlib.contextmanager
def failures_explained(input_fn: InputFn, model_fn: ModelFn | None) -> Iterator[None]:
    """Looks for the bad record or the lack of memory behind an error that names neither."""
    try:
        with memory.shortage_explained("the job", _MEMORY_ADVICE):
            yield
    except _DATA_ERRORS as error:
        blame_data(input_fn, model_fn)
        _raise_bad_value(input_fn, error)
        raise
    except tf.errors.OutOfRangeError as error:
        raise UsageError(
            f"{name_of(input_fn)} ran out while the TPU expected more batches. Repeat training "
            "data, and give no more --eval-steps than there are batches."
        ) from error


def blame_data(input_fn: InputFn, model_fn: ModelFn | None) -> None:
    """Raises UsageError if something in the data explains a failure or a NaN."""
    if isinstance(input_fn, BuiltInputFn):
        say(f"Checking whether {name_of(input_fn)} is the cause of a failure or a NaN")
        _check_labels(input_fn.examine(), model_fn)


def _check_labels(extremes: list[PlacedLabel], model_fn: ModelFn | None) -> None:
    if isinstance(model_fn, BuiltModelFn):
        for label, place in extremes:
            model_fn.check_label(label, place)


def last_step(input_fn: InputFn, options: Options) -> int:
    """Returns the step at which training ends, by `max_steps` or else `num_epochs`."""
    if options.max_steps:
        return options.max_steps
    return whole_steps(steps_in(options.num_epochs or 1, input_fn, options))


def whole_steps(steps: float) -> int:
    """Rounds a number of steps up, to at least 1."""
    # Rounded first, as 0.1 * 30 is a little over 3.
    return max(1, math.ceil(round(steps, 9)))


def steps_in(epochs: float, input_fn: InputFn, options: Options) -> float:
    """Returns the training steps in that many epochs, with their fraction."""
    if not isinstance(input_fn, BuiltInputFn):
        raise UsageError(
            f"Epochs need the number of examples, which {name_of(input_fn)} does not tell. "
            "Give --max-steps, --eval-every-steps and --decay-steps instead."
        )
    return epochs * input_fn.epoch_size / options.train_batch_size


def check_training_encoding(input_fn: InputFn) -> None:
    """Refuses to go on to more data with the vocabulary or scaling that a trial has learned."""
    if not isinstance(input_fn, BuiltInputFn):
        return
    limit = input_fn.source.trial_limit
    if limit and input_fn.epoch_size > limit:
        raise UsageError(
            f"This run began with --limit={limit}, and keeps the vocabulary and scaling of those "
            f"few examples. Give a new --model-dir to train on {name_of(input_fn)}."
        )


def check_evaluation_encoding(input_fn: InputFn) -> None:
    """Refuses evaluation data that made its own vocabulary or scaling, which the model lacks."""
    if isinstance(input_fn, BuiltInputFn) and input_fn.source.fitted_itself:
        raise UsageError(
            f"{name_of(input_fn)} is encoded by its own statistics, which a model trained on other "
            "data does not know. Give the training data as --train-data, or an --eval-input-fn "
            "that uses open_source(..., like=the training source)."
        )


def feature_specs(input_fn: InputFn, estimator: Any) -> Any:
    """Returns the structure of a batch's features, with a TypeSpec for each tensor."""
    with tf.Graph().as_default():
        features, _ = batch(input_fn, estimator, _Modes.TRAIN)
        return tf.nest.map_structure(tf.type_spec_from_value, features)


def eval_steps(input_fn: InputFn, estimator: Any, limit: int | None) -> int | None:
    """Returns how many steps cover the data, or None to go on until it ends."""
    if isinstance(input_fn, BuiltInputFn) and not input_fn.repeats:
        steps = math.ceil(input_fn.num_examples / estimator.params["eval_batch_size"])
        return min(steps, limit or steps)
    batches = tf.data.INFINITE_CARDINALITY
    if not isinstance(input_fn, BuiltInputFn):
        batches = _count_batches(input_fn, estimator)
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
    """Returns the cardinality of a user's evaluation input, which may be unknown or infinite."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session, recording_input_calls():
        made = _call_on_host(input_fn, estimator, _Modes.EVAL)
        if not isinstance(made, tf.data.Dataset):
            return tf.data.UNKNOWN_CARDINALITY
        try:
            return int(session.run(made.cardinality()))
        except tf.errors.OpError:  # It needs a table or a variable that only a real run has.
            return tf.data.UNKNOWN_CARDINALITY


def batch(input_fn: InputFn, estimator: Any, mode: str) -> tuple[Any, Any]:
    """Returns the features and labels of an input_fn's next batch, in the default graph.

    A Dataset's initializer goes into the collection `ITERATOR_INITIALIZERS`.
    """
    made = _call_on_host(input_fn, estimator, mode)
    if isinstance(made, tf.data.Dataset):
        iterator = tf.compat.v1.data.make_initializable_iterator(made)
        tf.compat.v1.add_to_collection(ITERATOR_INITIALIZERS, iterator.initializer)
        made = iterator.get_next()
    return _features_and_labels(made)


def _features_and_labels(made: Any) -> tuple[Any, Any]:
    return (made[0], made[1]) if isinstance(made, tuple | list) else (made, None)


def _call_on_host(input_fn: InputFn, estimator: Any, mode: str) -> Any:
    """Calls the input_fn as a run without a TPU would."""
    tf.compat.v1.train.create_global_step()
    batch_size = estimator.params["train_batch_size" if mode == _Modes.TRAIN else "eval_batch_size"]
    params = estimator.params | {"use_tpu": False, "batch_size": batch_size}
    return taking_params(input_fn)(params, mode, estimator.config)
