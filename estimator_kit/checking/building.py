"""Builds one of a workload's TPU graphs, and reports the faults in its infeed and outfeed.

Each faulty tensor is replaced, so that the build can go on and one check finds many faults.
"""

import contextlib
import copy
import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.checking.report import Finding
from estimator_kit.checking.workload import Cores, Workload
from estimator_kit.compat.check import estimator_capture, source_lines
from estimator_kit.compat.check.estimator_capture import Call
from estimator_kit.compat.compare import tpu_arguments
from estimator_kit.contract import infeed
from estimator_kit.contract.built import BuiltInputFn
from estimator_kit.contract.calling import call_with_accepted
from estimator_kit.contract.wording import flag, gist
from estimator_kit.devices.run_config import nearest_multiples

_Modes = tf.estimator.ModeKeys
_MADE_UP_SIZE = 32
_MODE_NOUNS = {_Modes.TRAIN: "training", _Modes.EVAL: "evaluation", _Modes.PREDICT: "prediction"}


class NoTpuSpec(Exception):
    """Raised when the model_fn's prediction branch serves only exports, and not a TPU."""


class Build:
    """The TPU graph for one mode, with the findings and any error from building it.

    The constructor builds it. `mode` may differ from that of `call`, whose input it then borrows.
    """

    def __init__(
        self,
        workload: Workload,
        call: Call,
        mode: str,
        cores: Cores,
        batch_size: int | None = None,
    ) -> None:
        blueprint = workload.blueprint(cores)
        self.workload = workload
        self.call = call
        self.mode = mode
        self.cores = cores
        self.blueprint = blueprint
        self.replicas = max(1, cores.count // blueprint.cores_per_replica)
        self.graph = tf.Graph()
        self.findings: list[Finding] = []
        self.has_faulty_input = False
        self.error: Exception | None = None
        self.hooks = list(call.hooks) if self.is_called else []
        self.input_arguments: dict[str, Any] = {}
        self.batch_size = batch_size or self._divisible_batch_size(blueprint.batch_sizes[mode] or 0)
        patched = dataclasses.replace(
            blueprint, model_fn=self._model_fn, batch_sizes={mode: self.batch_size}
        )
        try:
            with (
                self.graph.as_default(),
                source_lines.marking_ops(),
            ):
                estimator_capture.build(patched, mode, self._input_fn, cores.address)
        except Exception as error:
            self.error = error

    @property
    def is_called(self) -> bool:
        """Whether the user's code runs this mode. If not, the graph need not build."""
        return self.call.mode == self.mode

    @property
    def failure(self) -> str:
        """The error that ended the build, shortened for the report."""
        error = self.error
        message = getattr(error, "message", None) or str(error)
        text = f"{type(error).__name__}: {gist(str(message))}"
        return text.removeprefix("UsageError: ").removesuffix(": ")

    def _divisible_batch_size(self, size: int) -> int:
        """Returns `size`, or reports that the replicas do not divide it and rounds it up."""
        replicas = self.replicas
        if self.blueprint.broadcasts(self.mode) or size % replicas == 0:
            return size
        name = tpu_arguments.BATCH_SIZES[self.mode]
        if self.workload.is_from_flags:
            name = flag(name.replace("predict", "eval"))
        noun = "cores" if replicas == self.cores.count else "replicas"
        problem = f"{name} is {size}, which {replicas} {noun} do not divide."
        fix = f"Use {nearest_multiples(size, replicas)}."
        self.findings.append(Finding("batch-size", problem, fix))
        return (size // replicas + 1) * replicas

    def _input_fn(self, params: Any, config: Any) -> Any:
        """Calls the user's input_fn, checks its batch, and makes a faulty one's shapes static."""
        input_fn = self.call.input_fn
        if not (self.workload.is_from_flags or "params" in inspect.signature(input_fn).parameters):
            problem = "The input_fn takes no `params`, through which TPUEstimator sets its batch."
            self._report_input_fault(problem, "Add it, and batch by params['batch_size'].")
        mode = self.mode if isinstance(input_fn, BuiltInputFn) else self.call.mode
        self.input_arguments = {"params": params, "mode": mode, "config": config}
        if self.workload.is_from_flags:
            self.input_arguments["input_context"] = tf.distribute.InputContext()
        made = call_with_accepted(input_fn, **self.input_arguments)
        size = batch_size_in(params)
        is_dataset = isinstance(made, tf.data.Dataset)
        self._check_batch(made.element_spec if is_dataset else made, size)
        if not self.has_faulty_input:
            return made
        if is_dataset:
            return made.map(lambda *parts: _with_static_shapes(_as_element(parts), size))
        return _with_static_shapes(made, size)

    def _check_batch(self, batch: Any, size: int) -> None:
        """Reports what the infeed would refuse, and a batch that is not of the size asked for."""
        if self.mode == _Modes.PREDICT:  # TPUEstimator pads these batches.
            batch = tf.nest.map_structure(lambda each: _with_batch_size(each, size), batch)
        if isinstance(batch, tuple) and len(batch) == 2:
            features, labels = batch
        else:
            features, labels = batch, None
        if isinstance(features, Mapping):
            embedded = self.blueprint.embedded_features
            features = {key: value for key, value in features.items() if key not in embedded}
        for fault in infeed.faults(features, labels):
            self._report_input_fault(*fault)
        rows = {
            x.shape.as_list()[0] for x in tf.nest.flatten(batch) if x is not None and x.shape.rank
        }
        is_split = self.blueprint.batch_axis is None and not self.blueprint.broadcasts(self.mode)
        has_other_size = bool(rows) and rows.isdisjoint({size, None})
        if is_split and has_other_size and self._ignores_batch_size(size, batch):
            self._report_input_fault(
                f"The input's batches have {min(rows)} rows, but params['batch_size'] is {size}.",
                "Batch by params['batch_size'], which depends on the TPU and the input mode.",
                severity="warning",
            )

    def _ignores_batch_size(self, size: int, batch: Any) -> bool:
        """Returns whether the input keeps its shapes when it is asked for twice the batch.

        The first dimension alone proves nothing, as a batch may be flattened or transposed for the
        infeed.
        """
        params = copy.copy(self.input_arguments["params"])
        if isinstance(params, dict):
            params["batch_size"] = 2 * size
        else:
            params.batch_size = 2 * size
        with tf.Graph().as_default(), contextlib.suppress(Exception):
            arguments = self.input_arguments | {"params": params}
            other = call_with_accepted(self.call.input_fn, **arguments)
            return _shapes(getattr(other, "element_spec", other)) == _shapes(batch)
        return False

    def _report_input_fault(self, problem: str, fix: str, severity: str = "error") -> None:
        if severity == "error":
            self.has_faulty_input = True
        if self.is_called:
            origin = source_lines.origin_of_function(self.call.input_fn)
            self.findings.append(Finding("infeed", problem, fix, origin, severity))

    def _model_fn(self, features: Any, labels: Any, mode: str, params: Any, config: Any) -> Any:
        """Calls the user's model_fn, checks its spec, and returns one that a TPU accepts."""
        offered = {"labels": labels, "mode": mode, "params": params, "config": config}
        spec = call_with_accepted(self.blueprint.model_fn, features=features, **offered)
        if not isinstance(
            spec, tf.estimator.EstimatorSpec | tf.compat.v1.estimator.tpu.TPUEstimatorSpec
        ):
            return spec
        kind = _MODE_NOUNS[mode]
        self.hooks += getattr(spec, f"{kind}_hooks") or ()
        if mode == _Modes.TRAIN and tf.is_tensor(spec.loss):
            spec = spec._replace(loss=tf.identity(spec.loss))
            source_lines.mark_the_loss(spec.loss)
        if isinstance(spec, tf.estimator.EstimatorSpec):
            return spec if mode == _Modes.TRAIN else self._as_tpu_spec(spec, kind)
        fields = ["host_call", "eval_metrics"] if mode == _Modes.EVAL else ["host_call"]
        if mode == _Modes.PREDICT and isinstance(spec.predictions, Mapping):
            stand_ins = self._stand_ins(spec.predictions, "predictions")
            if stand_ins is not None:
                spec = spec._replace(predictions={str(i): x for i, x in enumerate(stand_ins)})
        return spec._replace(**{name: self._checked_host_call(spec, name) for name in fields})

    def _as_tpu_spec(self, spec: Any, kind: str) -> Any:
        """Reports a plain EstimatorSpec, and converts it."""
        if self.mode == _Modes.PREDICT and not self.is_called:
            raise NoTpuSpec("The model_fn returns a plain EstimatorSpec, as for an export.")
        problem = f"The model_fn returns an EstimatorSpec, which {kind} on a TPU does not take."
        fix = "Return a TPUEstimatorSpec, with eval_metrics in the place of eval_metric_ops."
        self.findings.append(Finding("spec", problem, fix, self.workload.model_fn_origin))
        return tf.compat.v1.estimator.tpu.TPUEstimatorSpec(self.mode, spec.predictions, spec.loss)

    def _checked_host_call(self, spec: Any, field: str) -> Any:
        """Returns a spec's `(function, tensors)` pair, or a harmless pair if a tensor is faulty."""
        pair = getattr(spec, field)
        if not pair:
            return pair
        stand_ins = self._stand_ins(pair[1], field)
        if stand_ins is None:
            return pair

        def do_nothing(*_: Any) -> Any:
            return {} if field == "eval_metrics" else []

        return do_nothing, stand_ins

    def _stand_ins(self, tensors: Any, field: str) -> list[tf.Tensor] | None:
        """Reports the tensors that the outfeed would refuse, and returns replacements for all.

        Returns None if none of them is faulty.
        """
        named = dict(infeed.named_tensors(tensors, field))
        faults = {name: self._outfeed_fault(name, tensor) for name, tensor in named.items()}
        for name, fault in faults.items():
            if fault:
                origin = source_lines.origin_of_op(named[name].op) or self.workload.model_fn_origin
                self.findings.append(Finding("outfeed", *fault, origin))
        if not any(faults.values()):
            return None
        # The numbers still go out, so that their ops are lowered.
        numbers = [x if _is_numeric(x) else 0 for x in named.values()]
        return [tf.reshape(tf.reduce_sum(tf.cast(x, tf.float32)), [1]) for x in numbers]

    def _outfeed_fault(self, name: str, tensor: Any) -> infeed.Fault | None:
        if not isinstance(tensor, tf.Tensor):
            return None
        if not _is_numeric(tensor):
            return infeed.Fault(
                f"{name} has dtype {tensor.dtype.name}, which a TPU cannot make.",
                "Send numbers, such as ids, and convert them on the host.",
            )
        if tensor.shape.rank == 0 and not self.blueprint.has_broadcast_input:
            return infeed.Fault(
                f"{name} is a scalar, and a TPU joins its replicas' tensors along axis 0.",
                "Reshape it to [1], and take the first element or the mean on the host.",
            )
        if not tensor.shape.is_fully_defined():
            return infeed.Fault(
                f"{name} has the shape {tensor.shape}, and the outfeed needs static shapes.",
                "Send the whole batch with a mask, or state its shape with tf.ensure_shape.",
            )
        return None


def batch_size_in(params: Any) -> int:
    """Returns the batch size that TPUEstimator has put into a dict or an HParams."""
    return params["batch_size"] if isinstance(params, Mapping) else params.batch_size


def _as_element(arguments: tuple[Any, ...]) -> Any:
    """Returns the element of a Dataset that `map` has unpacked into these arguments."""
    return arguments if len(arguments) > 1 else arguments[0]


def _shapes(batch: Any) -> list[str]:
    return [str(getattr(each, "shape", None)) for each in tf.nest.flatten(batch)]


def _is_numeric(tensor: Any) -> bool:
    return isinstance(tensor, tf.Tensor) and (tensor.dtype.is_numeric or tensor.dtype.is_bool)


def _with_batch_size(spec: Any, size: int) -> Any:
    """Returns a tensor's spec with `size` as its first dimension, if that is unknown."""
    if spec is None or not infeed.is_dense(spec) or not spec.shape.rank:
        return spec
    if spec.shape.as_list()[0] is not None:
        return spec
    return tf.TensorSpec([size, *spec.shape[1:]], spec.dtype)


def _with_static_shapes(batch: Any, batch_size: int) -> Any:
    """Fills in each unknown dimension. Made-up sizes do no harm in a graph that never runs."""

    def static(tensor: Any) -> Any:
        if tensor is None or not infeed.is_dense(tensor):
            return tensor
        known = tensor.shape.as_list() if tensor.shape.rank is not None else [None]
        defaults = [batch_size] + [_MADE_UP_SIZE] * (len(known) - 1)
        shape = [size or default for size, default in zip(known, defaults, strict=False)]
        return tf.ensure_shape(tensor, shape)

    return tf.nest.map_structure(static, batch)
