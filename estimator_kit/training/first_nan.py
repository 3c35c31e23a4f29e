"""Runs one training step on the CPU, to find the first op that makes a NaN.

The checks hang off the finished graph. `enable_check_numerics` would instead stop at a harmless
infinity, and it breaks the creation of variables.
"""

import linecache
import re
import sysconfig
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.console import say
from estimator_kit.contract.calling import InputFn, ModelFn, call_with_accepted
from estimator_kit.contract.errors import NotFinite
from estimator_kit.contract.keys import UNSPLIT_BATCH_PARAM
from estimator_kit.job import input_checks
from estimator_kit.storage import checkpoints, matching

_v1 = tf.compat.v1

_GRADIENT = re.compile(r"gradients(?:_\d+)?/(.+?)_grad(?:_\d+)?/")
_KIT_FRAME = re.compile(r"/(estimator_kit|model_fns)/(?!networks/|heads/)|/networks/kinds\.py|^<")
_LIBRARIES = (sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"))
_CONTAINERS = ("While", "If", "Case", "PartitionedCall", "Exit", "Merge", "XlaCallModule")


class _Flags(NamedTuple):
    """Whether a tensor holds a NaN or an infinity: first as tensors, and then as their values."""

    has_nan: Any
    has_infinity: Any


def one_step(model_fn: ModelFn, input_fn: InputFn, estimator: Any) -> int:
    """Takes the step after the newest checkpoint, and writes nothing. Returns its number.

    Raises:
        NotFinite: the loss or a weight ends up NaN or infinite.
    """
    newest = checkpoints.survey(estimator.model_dir).newest
    step = newest.step + 1 if newest else 1
    with tf.Graph().as_default():
        spec = _spec(model_fn, input_fn, estimator)
        watched = _float_tensors_behind([spec.loss.op, getattr(spec.train_op, "op", spec.train_op)])
        checks = [_flags(tensor) for tensor in watched]
        weights = {each.op.name: _flags(each.read_value()) for each in _v1.trainable_variables()}
        with _session(spec, newest.path if newest else None) as session:
            session.run(_v1.get_collection(input_checks.ITERATOR_INITIALIZERS))
            loss, _, found = session.run([spec.loss, spec.train_op, checks])
            broken = [name for name, flags in session.run(weights).items() if any(flags)]
    flags = {tensor.name: each for tensor, each in zip(watched, found, strict=True)}
    if not broken and not any(flags.get(spec.loss.name, ())):
        say(f"Step {step} has a finite loss ({float(loss):.5g}) and weights. Nothing was saved.")
        return step
    raise NotFinite(f"In step {step}, {_explain(watched, flags, broken)}")


def _spec(model_fn: ModelFn, input_fn: InputFn, estimator: Any) -> Any:
    """Builds the training graph for one whole batch, and returns its EstimatorSpec."""
    mode, config = tf.estimator.ModeKeys.TRAIN, estimator.config
    _v1.set_random_seed(config.tf_random_seed)
    features, labels = input_checks.batch(input_fn, estimator, mode)
    extra = {"batch_size": estimator.params["train_batch_size"], UNSPLIT_BATCH_PARAM: True}
    spec = call_with_accepted(
        model_fn,
        features=features,
        labels=labels,
        mode=mode,
        params=estimator.params | extra,
        config=config,
    )
    return spec.as_estimator_spec() if hasattr(spec, "as_estimator_spec") else spec


def _session(spec: Any, checkpoint: str | None) -> Any:
    config = _v1.ConfigProto(device_count={"GPU": 0}, allow_soft_placement=True)
    # Each op should run as it was written.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    if checkpoint:
        matching.check_same_model(checkpoint, spec.scaffold)
    return _v1.train.MonitoredSession(
        _v1.train.ChiefSessionCreator(
            spec.scaffold, config=config, checkpoint_filename_with_path=checkpoint
        )
    )


def _float_tensors_behind(targets: list[tf.Operation]) -> list[tf.Tensor]:
    """Returns the float tensors that the targets need, each after those that it is made from."""
    tensors = []
    for op in graphs.ops_behind(targets):
        if not op.graph.is_fetchable(op) or op.type in ("Switch", "RefSwitch"):
            continue
        # Fused batch norm leaves its scratch outputs unset.
        outputs = op.outputs[:3] if "FusedBatchNorm" in op.type else op.outputs
        tensors += [each for each in outputs if each.dtype.is_floating]
    return tensors


def _flags(tensor: tf.Tensor) -> _Flags:
    return _Flags(tf.reduce_any(tf.math.is_nan(tensor)), tf.reduce_any(tf.math.is_inf(tensor)))


def _explain(watched: list[tf.Tensor], flags: dict[str, _Flags], broken: list[str]) -> str:
    """Says where the first NaN, or else the first infinity, comes from."""

    def infinite_input(op: tf.Operation) -> tf.Tensor | None:
        return next((x for x in op.inputs if x.name in flags and flags[x.name].has_infinity), None)

    first = next((x for x in watched if flags[x.name].has_nan), None)
    if first is None:
        first = next((x for x in watched if flags[x.name].has_infinity), None)
        if first is None:
            return f"the optimizer's update breaks {broken[0]}. Check its rate and its epsilon."
        return f"the first infinity comes from {_describe(first.op)}"
    origin = first
    while (earlier := infinite_input(origin.op)) is not None:
        origin = earlier
    cause = "" if origin is first else f"\nIt is fed an infinity from {_describe(origin.op)}"
    return f"the first NaN comes from {_describe(first.op)}{cause}"


def _describe(op: tf.Operation) -> str:
    """Names an op, and the line of the user's code or of a network that made it."""
    if op.type.startswith("IteratorGetNext"):
        return "the input batch. Correct the data or its preprocessing."
    if op.type == "ReadVariableOp":
        return f"the stored value of {op.inputs[0].op.name}."
    role = "something inside " if op.type.endswith(_CONTAINERS) else ""
    if match := _GRADIENT.search(op.name):
        role = "the gradient of "
        op = _op_named(op.graph, match[1]) or op
    frames = [frame for frame in op.traceback if not _KIT_FRAME.search(frame.filename)]
    theirs = [
        x for x in frames if "/model_fns/" in x.filename or not x.filename.startswith(_LIBRARIES)
    ]
    described = f"{role}the {op.type} op {op.name!r}"
    if not theirs:
        return f"{described}."
    frame = theirs[-1]
    code = linecache.getline(frame.filename, frame.lineno).strip()
    return f"{described}, at {frame.filename}, line {frame.lineno}: {code}"


def _op_named(graph: tf.Graph, name: str) -> tf.Operation | None:
    return next((op for op in graph.get_operations() if op.name == name), None)
