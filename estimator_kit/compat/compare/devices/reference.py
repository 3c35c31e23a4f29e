"""Does on the old side's CPU what a TPU did: each core runs the model on its part of the batch.

The graph is that of one core. The Estimator's session is the first core, and each other core has a
session of its own, with its own copy of the variables, as on a TPU. This shares no code with the
back ends that it is there to check.
"""

from __future__ import annotations

import contextlib
import copy
import importlib
from concurrent import futures
from typing import Any, Iterator

import numpy as np
import tensorflow.compat.v1 as tf

from ..calls import batches
from ..patching import by_name, declare, wrap
from .collectives import Collectives
from .layout import Layout
from .plain import Tpu

_SUM = declare(
    "python.ops.gen_tpu_ops:cross_replica_sum",
    "Adds up the cores of the reference, and lets CrossShardOptimizer run without a TPU",
)
_THREADS = 4  # A core that waits for the others holds one.

_tpu_function = importlib.import_module("tensorflow.python.tpu.tpu_function")
_building: list[Collectives] = []


def apply_patches() -> None:
    """Lets the sums over a TPU's cores run on a CPU."""

    def add_up(real: Any, *args: Any, **kwargs: Any) -> Any:
        given = by_name(real, args, kwargs)
        if _building:
            return _building[-1].sum(given["input"], given["group_assignment"])
        if _tpu_function.get_tpu_context().number_of_shards:
            return real(**given)
        return tf.identity(given["input"])

    wrap(_SUM, add_up)


class Reference(Tpu):
    """Stands for a TPU, under a TPUEstimator that believes itself on the CPU."""

    def __init__(self, input_fn: Any, mode: str, layout: Layout) -> None:
        super().__init__(input_fn, mode, layout)
        self._sessions: list[Any] = []
        self._pool = futures.ThreadPoolExecutor(self.cores)
        self._collectives: Any = None
        self._filler: list[Any] = []

    def input_fn(self, params: Any, config: Any) -> Any:
        """Returns placeholders for one core's part of the script's input."""
        layout = self._layout
        element = self._read_own_input(self._as_on_a_tpu(params, layout.input_batch_size), config)
        self._collectives = Collectives(self.cores)
        self._real_rows = tf.placeholder(tf.int32, [], "real_rows")
        self._placeholders = []
        for index, tensor in enumerate(self.own_tensors.values()):
            shape, axis = tensor.shape.as_list(), layout.axis_of(index)
            if self._mode == "infer":
                shape[axis] = layout.core_batch_size
            else:
                shape[axis] = shape[axis] and shape[axis] // layout.parts
            self._placeholders.append(tf.placeholder(tensor.dtype, shape))
        return batches.with_tensors(element, self._placeholders)

    @contextlib.contextmanager
    def building_the_model(self, features: Any, labels: Any, params: Any) -> Iterator[Any]:
        """Has the model_fn find what it would on a TPU's core."""
        scope = tf.get_variable_scope()
        used_resources = scope.use_resource
        scope.set_use_resource(True)
        _building.append(self._collectives)
        try:
            with _tpu_function.tpu_shard_context(self.cores):
                yield (
                    self._as_on_a_tpu(params, self._layout.core_batch_size),
                    self._collectives.core,
                )
        finally:
            _building.pop()
            scope.set_use_resource(used_resources)

    def adapted_spec(self, spec: Any) -> Any:
        """Makes the loss the mean over the cores, and gathers what the host would get from them."""
        gather = self._collectives.gather
        changes: dict[str, Any] = {"host_call": None} if hasattr(spec, "host_call") else {}
        if self._mode == "infer":
            changes["predictions"] = tf.nest.map_structure(
                lambda tensor: gather(tensor)[: self._real_rows], spec.predictions
            )
        else:
            changes["loss"] = tf.tpu.cross_replica_sum(spec.loss) / self.cores
        if self._mode == "eval" and getattr(spec, "eval_metrics", None):
            metric_fn, tensors = spec.eval_metrics
            changes["eval_metrics"] = metric_fn, tf.nest.map_structure(gather, tensors)
        return spec._replace(**changes)

    def begin(self, weights: Any) -> None:
        """Adds the op that fills the other cores' lookup tables."""
        self._weights = weights
        self._tables = tf.tables_initializer()

    def open(self, session: Any) -> None:
        """Opens a session for each core but the first."""
        super().open(session)
        self._first = session
        config = tf.ConfigProto(
            allow_soft_placement=True,
            use_per_session_threads=True,
            inter_op_parallelism_threads=_THREADS,
        )
        self._sessions = [
            tf.Session(graph=session.graph, config=config) for _ in range(1, self.cores)
        ]
        for other in self._sessions:
            other.run(self._tables)

    def begin_step(self, step_batches: list[dict[str, Any]], work: Any) -> dict[Any, Any]:
        """Starts the other cores from the first one's weights, and returns its feeds."""
        values = [[batch[name] for name in self.own_tensors] for batch in step_batches]
        rows = sum(len(batch[0]) for batch in values) if self._mode == "infer" else 0
        if self._mode == "infer":
            self._filler = self._filler or values[0]  # TPUEstimator fills up with the first batch.
            while len(values) < self.batches_per_step:
                values.append(self._filler)
            values = [[self._padded(array) for array in batch] for batch in values]
        first, *others = (
            {
                **dict(zip(self._placeholders, own)),
                self._collectives.core: core,
                self._real_rows: rows,
            }
            for core, own in enumerate(self._layout.for_each_core(values))
        )
        weights = self._weights.read(self._first)
        self._collectives.is_in_a_step = True
        self._running = [
            self._pool.submit(self._run_core, session, weights, work, feeds)
            for session, feeds in zip(self._sessions, others)
        ]
        return first

    def end_step(self) -> None:
        """Waits for the other cores."""
        for core in self._running:
            core.result()
        self._collectives.is_in_a_step = False

    def close(self) -> None:
        """Releases any core that waits, and closes the other sessions."""
        if self._collectives:
            self._collectives.abort()
        self._pool.shutdown()
        while self._sessions:
            self._sessions.pop().close()

    def _run_core(self, session: Any, weights: Any, work: Any, feeds: dict[Any, Any]) -> None:
        try:
            self._weights.write(session, weights)
            session.run(work, feeds)
        except BaseException:
            self._collectives.abort()
            raise

    def _padded(self, array: Any) -> Any:
        missing = self._layout.input_batch_size - len(array)
        return np.concatenate([array, np.zeros([missing, *array.shape[1:]], array.dtype)])

    def _as_on_a_tpu(self, params: Any, batch_size: int) -> Any:
        params = copy.copy(params)
        added = {"batch_size": batch_size, "use_tpu": True, "context": self._layout}
        for name, value in added.items():
            if isinstance(params, dict):
                params[name] = value
            else:
                setattr(params, name, value)
        return params
