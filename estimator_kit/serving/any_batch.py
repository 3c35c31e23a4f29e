"""Makes a model_fn predict for any number of examples, even one written for a fixed batch."""

import copy
import dataclasses
import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import tensorflow as tf

from estimator_kit.contract.built import BuiltModelFn
from estimator_kit.contract.calling import ModelFn, call_with_accepted, name_of
from estimator_kit.contract.errors import NotExportable, UsageError
from estimator_kit.contract.keys import MASK_KEY
from estimator_kit.contract.wording import gist, listing

_logger = logging.getLogger(__name__)
_v1 = tf.compat.v1

_Outcome = TypeVar("_Outcome")

Predict = Callable[[Any], Any]
"""From features to an EstimatorSpec."""


@dataclasses.dataclass(frozen=True)
class Model:
    """A model_fn with its arguments, and the batch sizes at which it may be able to predict."""

    model_fn: ModelFn
    params: Any
    config: Any
    batch_sizes: Sequence[int | None]
    """What to try, in order. None stands for a graph that takes any batch as it comes."""

    def build_with_suitable_batch(self, build: Callable[[Predict], _Outcome]) -> _Outcome:
        """Calls `build` with each batch size's `Predict`, and returns the first result.

        `build` must start a graph of its own. Raises NotExportable if no size suits.
        """
        for size in dict.fromkeys(self.batch_sizes):
            try:
                return build(functools.partial(self._predict, size))
            except _Unsuited as error:
                cause = error.__cause__
        raise NotExportable(
            f"{name_of(self.model_fn)} cannot predict from the features alone "
            f"({type(cause).__name__}: {gist(str(cause))}). In the mode PREDICT it must return "
            "predictions with one row per example, and use no labels."
        ) from cause

    def without_mask(self, features: Any) -> Any:
        """Leaves the padding mask out for a built model_fn. A user's may insist on it."""
        if not isinstance(self.model_fn, BuiltModelFn) or not isinstance(features, Mapping):
            return features
        return {name: value for name, value in features.items() if name != MASK_KEY}

    def _predict(self, size: int | None, features: Any) -> Any:
        try:
            features = self.without_mask(features)
            return self._in_batches(features, size) if size else self._at_once(features)
        except UsageError as error:
            if isinstance(self.model_fn, BuiltModelFn):
                raise
            raise _Unsuited from error
        except Exception as error:
            raise _Unsuited from error

    def _spec(self, features: Any, size: int | None) -> Any:
        params = copy.deepcopy(self.params)
        if size and isinstance(params, dict):
            params["batch_size"] = size
        arguments = {"features": features, "labels": None, "mode": tf.estimator.ModeKeys.PREDICT}
        spec = call_with_accepted(self.model_fn, **arguments, params=params, config=self.config)
        if spec.predictions is None:
            raise ValueError("its spec has no predictions")
        return spec

    def _at_once(self, features: Any) -> Any:
        """Calls the model_fn on the whole batch, and refuses predictions of a fixed size."""
        spec = self._spec(features, None)
        sizes = [x.shape[:1] for x in tf.nest.flatten(spec.predictions)]
        fixed = [size for size in sizes if size.is_fully_defined()]
        usual_sizes = [size for size in self.batch_sizes if size and size > 1]
        if len(fixed) == len(sizes) or any([size] in fixed for size in usual_sizes):
            raise ValueError("its predictions have a fixed size")
        return spec.as_estimator_spec() if hasattr(spec, "as_estimator_spec") else spec

    def _in_batches(self, features: Any, size: int) -> Any:
        """Loops over batches of that size. The last is filled up with its last example."""
        row_specs = self._row_specs(features, size)
        count = tf.shape(tf.nest.flatten(features)[0])[0]
        numbers = tf.reshape(tf.range((count + size - 1) // size * size), [-1, size])
        outer_scope, specs = _v1.get_default_graph().get_name_scope(), []

        def one_batch(rows: tf.Tensor) -> Any:
            # `map_fn` caches variables outside the loop, where no gradient could reach them.
            _v1.get_variable_scope().set_caching_device(None)
            rows = tf.minimum(rows, count - 1)
            batch = tf.nest.map_structure(lambda x: tf.gather(x, rows), features)
            # Keras names variables after the name scope, which must not mention the loop.
            with _v1.name_scope(f"{outer_scope}/" if outer_scope else None):
                specs.append(self._spec(batch, size))
            return _only_those_in(row_specs, specs[0].predictions)

        def joined(batches: tf.Tensor, spec: tf.TensorSpec) -> tf.Tensor:
            rows = tf.reshape(batches, tf.concat([[tf.size(numbers)], tf.shape(batches)[2:]], 0))
            return tf.ensure_shape(rows[:count], [None, *spec.shape[1:]])

        body = tf.autograph.experimental.do_not_convert(one_batch)
        stacked = tf.map_fn(body, numbers, fn_output_signature=row_specs, parallel_iterations=1)
        scaffold_fn = getattr(specs[0], "scaffold_fn", None)
        return tf.estimator.EstimatorSpec(
            tf.estimator.ModeKeys.PREDICT,
            tf.nest.map_structure(joined, stacked, row_specs),
            scaffold=scaffold_fn() if scaffold_fn else getattr(specs[0], "scaffold", None),
        )

    def _row_specs(self, features: Any, size: int) -> Any:
        """Returns the specs of one batch's predictions, which a loop must be told beforehand."""
        with tf.Graph().as_default():
            _v1.train.create_global_step()
            batch = tf.nest.map_structure(
                lambda x: _v1.placeholder(x.dtype, [size, *x.shape[1:]]), features
            )
            predictions = self._spec(batch, size).predictions

        def has_rows(x: tf.Tensor) -> bool:
            return bool(x.shape.rank) and x.shape[0] in (None, size)

        # Another size may give the others their rows, as `tf.squeeze` needs more than one.
        if isinstance(predictions, Mapping) and size == self.batch_sizes[-1]:
            if lost := [name for name, x in predictions.items() if not has_rows(x)]:
                _logger.warning("Leaving out %s, which has no row for each example.", listing(lost))
            predictions = {name: x for name, x in predictions.items() if name not in lost}
        outputs = tf.nest.flatten(predictions)
        if not outputs or not all(map(has_rows, outputs)):
            raise ValueError("its predictions do not start with the batch dimension")
        return tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), predictions)


class _Unsuited(Exception):
    """The model_fn failed at one batch size. Its error is the cause."""


def _only_those_in(specs: Any, predictions: Any) -> Any:
    return {name: predictions[name] for name in specs} if isinstance(specs, dict) else predictions
