"""Builds one of a workload's TPU graphs. Notes each fault in the feeds, and patches it to go on."""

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
from estimator_kit.contract import infeed
from estimator_kit.contract.built import BuiltInputFn
from estimator_kit.contract.calling import call_with_accepted
from estimator_kit.contract.wording import flag, gist
from estimator_kit.devices.run_config import nearest_multiples

_Modes = tf.estimator.ModeKeys
_ANY_SIZE = 32


class NoTpuSpec(Exception):
    """The model_fn has a prediction branch for exports only."""


class Build:
    """`mode` may be another than that of the call, whose input it then borrows."""

    def __init__(
        self,
        workload: Workload,
        call: Call,
        mode: str,
        cores: Cores,
        batch_size: int | None = None,
    ) -> None:
        self.workload, self.call, self.mode, self.cores = workload, call, mode, cores
        self.blueprint = blueprint = workload.blueprint(cores)
        self.replicas = max(1, cores.count // blueprint.cores_per_replica)
        self.graph = tf.Graph()
        self.findings: list[Finding] = []
        self.has_faulty_input = False
        self.error: Exception | None = None
        self.hooks = list(call.hooks) if call.mode == mode else []
        self.input_arguments: dict[str, Any] = {}
        self.batch_size = batch_size or self._divisible(blueprint.batch_sizes[mode] or 0)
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
    def failure(self) -> str:
        error = self.error
        message = getattr(error, "message", None) or str(error)
        return f"{type(error).__name__}: {gist(str(message))}".removeprefix("UsageError: ")

    def _divisible(self, size: int) -> int:
        cores = self.replicas
        if self.blueprint.broadcasts(self.mode) or not size % cores:
            return size
        name = estimator_capture.BATCH_ARGUMENTS[self.mode]
        name = flag(name.replace("predict", "eval")) if self.workload.is_from_flags else name
        sharers = "cores" if cores == self.cores.count else "replicas"
        problem = f"{name} is {size}, which {cores} {sharers} do not divide."
        self.findings.append(
            Finding("batch-size", problem, f"Use {nearest_multiples(size, cores)}.")
        )
        return size + -size % cores

    def _input_fn(self, params: Any, config: Any) -> Any:
        input_fn = self.call.input_fn
        if not (self.workload.is_from_flags or "params" in inspect.signature(input_fn).parameters):
            problem = "The input_fn takes no `params`, through which TPUEstimator sets its batch."
            self._blame_the_input(problem, "Add it, and batch by params['batch_size'].")
        mode = self.mode if isinstance(input_fn, BuiltInputFn) else self.call.mode
        self.input_arguments = {"params": params, "mode": mode, "config": config}
        if self.workload.is_from_flags:
            self.input_arguments["input_context"] = tf.distribute.InputContext()
        made = call_with_accepted(input_fn, **self.input_arguments)
        size = params["batch_size"] if isinstance(params, Mapping) else params.batch_size
        is_dataset = isinstance(made, tf.data.Dataset)
        self._examine(made.element_spec if is_dataset else made, size)
        if not self.has_faulty_input:
            return made
        if is_dataset:
            return made.map(lambda *parts: _with_shapes(parts if parts[1:] else parts[0], size))
        return _with_shapes(made, size)

    def _examine(self, batch: Any, size: int) -> None:
        if self.mode == _Modes.PREDICT:  # TPUEstimator pads these batches.
            batch = tf.nest.map_structure(lambda each: _in_rows(each, size), batch)
        features, labels = batch if isinstance(batch, tuple) and len(batch) == 2 else (batch, None)
        if isinstance(features, Mapping):
            embedded = self.blueprint.embedded_features
            features = {key: value for key, value in features.items() if key not in embedded}
        for fault in infeed.faults(features, labels):
            self._blame_the_input(*fault)
        rows = {
            x.shape.as_list()[0] for x in tf.nest.flatten(batch) if x is not None and x.shape.rank
        }
        is_split = self.blueprint.batch_axis is None and not self.blueprint.broadcasts(self.mode)
        if is_split and rows and not rows & {size, None} and self._ignores(size, batch):
            self._blame_the_input(
                f"The input's batches have {min(rows)} rows, but params['batch_size'] is {size}.",
                "Batch by params['batch_size'], which depends on the TPU and the input mode.",
                severity="warning",
            )

    def _ignores(self, size: int, batch: Any) -> bool:
        """Tries another size, as a batch may be flattened or transposed for the infeed."""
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

    def _blame_the_input(self, problem: str, fix: str, severity: str = "error") -> None:
        self.has_faulty_input |= severity == "error"
        if self.call.mode == self.mode:
            origin = source_lines.origin_of_function(self.call.input_fn)
            self.findings.append(Finding("infeed", problem, fix, origin, severity))

    def _model_fn(self, features: Any, labels: Any, mode: str, params: Any, config: Any) -> Any:
        offered = {"labels": labels, "mode": mode, "params": params, "config": config}
        spec = call_with_accepted(self.blueprint.model_fn, features=features, **offered)
        if not isinstance(
            spec, tf.estimator.EstimatorSpec | tf.compat.v1.estimator.tpu.TPUEstimatorSpec
        ):
            return spec
        kind = {_Modes.TRAIN: "training", _Modes.EVAL: "evaluation"}.get(mode, "prediction")
        self.hooks += getattr(spec, f"{kind}_hooks") or ()
        if mode == _Modes.TRAIN and tf.is_tensor(spec.loss):
            spec = spec._replace(loss=tf.identity(spec.loss))
            source_lines.mark_the_loss(spec.loss)
        if isinstance(spec, tf.estimator.EstimatorSpec):
            return spec if mode == _Modes.TRAIN else self._as_tpu_spec(spec, kind)
        fields = ["host_call", *["eval_metrics"] * (mode == _Modes.EVAL)]
        if mode == _Modes.PREDICT and isinstance(spec.predictions, Mapping):
            stand_ins = self._stand_ins(spec.predictions, "predictions")
            if stand_ins is not None:
                spec = spec._replace(predictions={str(i): x for i, x in enumerate(stand_ins)})
        return spec._replace(**{name: self._for_the_outfeed(spec, name) for name in fields})

    def _as_tpu_spec(self, spec: Any, kind: str) -> Any:
        if self.mode == _Modes.PREDICT and self.call.mode != self.mode:
            raise NoTpuSpec("The model_fn returns a plain EstimatorSpec, as for an export.")
        problem = f"The model_fn returns an EstimatorSpec, which {kind} on a TPU does not take."
        fix = "Return a TPUEstimatorSpec, with eval_metrics in the place of eval_metric_ops."
        self.findings.append(Finding("spec", problem, fix, self.workload.model_fn_origin))
        return tf.compat.v1.estimator.tpu.TPUEstimatorSpec(self.mode, spec.predictions, spec.loss)

    def _for_the_outfeed(self, spec: Any, field: str) -> Any:
        call = getattr(spec, field)
        if not call or (stand_ins := self._stand_ins(call[1], field)) is None:
            return call
        return (lambda *_: {} if field == "eval_metrics" else []), stand_ins

    def _stand_ins(self, tensors: Any, field: str) -> list[tf.Tensor] | None:
        """Returns tensors to send in their place, if one of them is faulty."""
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
        if tensor.shape.rank == 0 and not self.blueprint.reads_one_core:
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


def _shapes(batch: Any) -> list[str]:
    return [str(getattr(each, "shape", None)) for each in tf.nest.flatten(batch)]


def _is_numeric(tensor: Any) -> bool:
    return isinstance(tensor, tf.Tensor) and (tensor.dtype.is_numeric or tensor.dtype.is_bool)


def _in_rows(spec: Any, size: int) -> Any:
    is_open = (
        spec is not None
        and infeed.is_dense(spec)
        and spec.shape.rank
        and spec.shape.as_list()[0] is None
    )
    return tf.TensorSpec([size, *spec.shape[1:]], spec.dtype) if is_open else spec


def _with_shapes(batch: Any, size: int) -> Any:
    """The sizes are made up, which does no harm in a graph that never runs."""

    def static(tensor: Any) -> Any:
        if tensor is None or not infeed.is_dense(tensor):
            return tensor
        known = tensor.shape.as_list() if tensor.shape.rank is not None else [None]
        return tf.ensure_shape(
            tensor, [x or (_ANY_SIZE if i else size) for i, x in enumerate(known)]
        )

    return tf.nest.map_structure(static, batch)
