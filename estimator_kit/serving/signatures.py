"""The names of an export's signatures and files, and how to call a signature that is loaded."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.speed import sessions, step_cost
from estimator_kit.contract.encoder import Arrays
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import gist

DEFAULT = "serving_default"
EXAMPLES = "serving_examples"
GRAPH_FILE = "saved_model.pb"
SIDECARS = "assets.extra"
_SMALL_BATCH = 32

Layout = tuple[np.dtype[Any], tuple[int | None, ...]]
"""The dtype and the shape of one example."""


class InputRefused(UsageError):
    """An op of the model failed because of a value in one of the examples."""


@dataclasses.dataclass(frozen=True)
class Signature:
    """The named inputs and outputs of a model, and the session that holds it."""

    session: Any
    inputs: Mapping[str, tf.Tensor]
    outputs: Mapping[str, tf.Tensor]
    _calls: dict[object, Callable[..., Arrays]] = dataclasses.field(
        default_factory=dict, init=False
    )

    @functools.cached_property
    def _fixed_size(self) -> int | None:
        sizes = (x.shape[0] for x in self.inputs.values() if x.shape.rank)
        return next(filter(None, sizes), None)

    @functools.cached_property
    def layouts(self) -> dict[str, Layout]:
        """The layout of each input whose rank is known."""
        return {
            name: (np.dtype(each.dtype.as_numpy_dtype), tuple(each.shape.as_list()[1:]))
            for name, each in self.inputs.items()
            if each.shape.rank
        }

    def run(self, values: Arrays, batch_size: int) -> Arrays:
        """Returns the outputs for any number of examples, also from a graph of one batch size."""
        count, fixed_size = len(next(iter(values.values()))), self._fixed_size
        size = fixed_size or batch_size
        if 0 < count <= size and fixed_size in (None, count):
            return self._run(values)
        if not count:  # Few graphs take an empty batch, and the answer still needs its shapes.
            values = {name: blank(x.dtype, (1, *x.shape[1:])) for name, x in values.items()}
        available = max(count, 1)
        parts, fed = [], []
        for start in range(0, available, size):
            # A batch of fixed size is filled up with the last example, by "clip".
            stop = start + size if fixed_size else min(start + size, available)
            rows = np.arange(start, stop)
            fed.append(len(rows))
            parts.append(self._run({k: x.take(rows, 0, mode="clip") for k, x in values.items()}))
        return {name: _joined(name, [x[name] for x in parts], fed, count) for name in self.outputs}

    def _run(self, values: Arrays) -> Arrays:
        names = tuple(values)
        is_small = all(len(value) <= _SMALL_BATCH for value in values.values())
        try:
            if (names, is_small) not in self._calls:
                self._calls[names, is_small] = self._prepared(names, is_small)
            return self._calls[names, is_small](*values.values())
        except tf.errors.InvalidArgumentError as error:
            raise InputRefused(f"The model refuses this input: {gist(error.message)}") from error

    def _prepared(self, names: Sequence[str], is_small: bool) -> Callable[..., Arrays]:
        """Returns a call that takes the inputs of these names, and looks nothing up.

        For a small batch it stays on the caller's thread, as waking others would take longer.
        Loops are long enough to gain from them.
        """
        feeds = [self.inputs[name] for name in names]
        # An output may be an input that is passed through, or another output.
        fed = [each.name for each in feeds]
        fetches = list({x.name: x for x in self.outputs.values() if x.name not in fed}.values())
        order = [*fed, *(each.name for each in fetches)]
        places = {key: order.index(each.name) for key, each in self.outputs.items()}
        ops = graphs.ops_behind([each.op for each in fetches])
        has_loop = any(op.type == "LoopCond" for op in ops)
        stays = is_small and not has_loop and not step_cost.needs_other_threads(ops)
        run = sessions.prepared_run(self.session, fetches, [], feeds, stays) if fetches else None

        def call(*values: Any) -> Arrays:
            results = [*values, *(run(*values) if run else ())]
            # The arrays may be the caller's, or the session's own memory.
            return {key: copy.copy(results[place]) for key, place in places.items()}

        return call


def blank(dtype: npt.DTypeLike, shape: tuple[int, ...]) -> npt.NDArray[Any]:
    """Returns an array of zeros, or of empty bytes for a dtype of text."""
    return np.full(shape, b"", object) if np.dtype(dtype).kind in "OSU" else np.zeros(shape, dtype)


def _joined(name: str, parts: list[Any], fed: list[int], count: int) -> Any:
    """Joins one output's batches, of `fed` examples each, and keeps the first `count` examples.

    An example may have several rows, as with one per token. An output that is the same in every
    batch is returned once.
    """
    each = len(parts[0]) // fed[0] if np.ndim(parts[0]) else 0
    shapes = [(each * rows, *np.shape(parts[0])[1:]) for rows in fed]
    if each and [part.shape for part in parts] == shapes:
        return np.concatenate(parts)[: each * count]
    if all(np.array_equal(part, parts[0]) for part in parts):
        return parts[0]
    raise UsageError(
        f"The output {name!r} does not have the same rows for each example, so its batches cannot "
        "be joined. Give fewer examples at a time, or a larger batch size."
    )
