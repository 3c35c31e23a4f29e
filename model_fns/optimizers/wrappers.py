"""Factories around other factories. They sit inside CrossShardOptimizer, after the mean."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.compat.model import replicas
from estimator_kit.contract.errors import UsageError
from model_fns.optimizers.factory import GraphOptimizer, OptimizerFactory
from model_fns.schedules.base import check_range
from model_fns.sparse.rows import Apply, Pairs, Rows, values_of, with_values

_v1 = tf.compat.v1

Factory = Callable[[], Any]


def with_weight_decay(
    optimizer: Factory, weight_decay: float, *, exclude: str | Sequence[str] | None = None
) -> OptimizerFactory:
    """Shrinks weights by `learning_rate * weight_decay` in each step, apart from the gradient.

    Of a table with sparse updates, it shrinks the rows that the step uses.

    Args:
        exclude: patterns of names to spare. The default spares biases, norms and other vectors.
    """
    check_range("weight_decay", weight_decay, 0)
    patterns = _patterns(exclude or ())

    def decays(variable: tf.Variable) -> bool:
        if exclude is None:
            return variable.shape.rank > 1
        return not any(pattern.search(replicas.name_of(variable)) for pattern in patterns)

    def wrap(inner: GraphOptimizer) -> Any:
        if (rate := inner.learning_rate) is None:
            raise UsageError("Weight decay needs the learning rate. Use model_fns.optimizers.")

        def shrink(gradient: Any, x: tf.Variable) -> Any:
            if isinstance(gradient, Rows):
                return gradient.add(x, -rate * weight_decay * gradient.read(x))
            return x.assign_sub(rate * weight_decay * x)

        def apply(pairs: Pairs, apply_inner: Apply) -> tf.Operation:
            with tf.control_dependencies([values_of(gradient) for gradient, _ in pairs]):
                shrunk = [shrink(gradient, x) for gradient, x in pairs if decays(x)]
            with tf.control_dependencies(shrunk):
                return apply_inner(pairs)

        return _Wrapper(inner.optimizer, apply)

    return OptimizerFactory.from_callable(optimizer).wrapped(wrap)


def with_clipping(optimizer: Factory, global_norm: float) -> OptimizerFactory:
    """Scales the gradients down whenever their joint norm is above `global_norm`."""
    check_range("The clipping norm", global_norm, 0, above=True)

    def apply(pairs: Pairs, apply_inner: Apply) -> tf.Operation:
        values = [values_of(gradient) for gradient, _ in pairs]
        norm = _norm_over_replicas(pairs) if replicas.in_sync() > 1 else None
        clipped, _ = tf.clip_by_global_norm(values, global_norm, norm)
        new_pairs = [
            (with_values(gradient, new), variable)
            for (gradient, variable), new in zip(pairs, clipped, strict=True)
        ]
        return apply_inner(new_pairs)

    return OptimizerFactory.from_callable(optimizer).wrapped(
        lambda inner: _Wrapper(inner.optimizer, apply)
    )


def _norm_over_replicas(pairs: Pairs) -> tf.Tensor:
    """Returns the norm of the global batch's gradients, under a strategy.

    There the dense gradients are still each replica's own, as the inner optimizer adds them up.
    """
    joined = [gradient.values for gradient, _ in pairs if isinstance(gradient, Rows)]
    own = [gradient for gradient, _ in pairs if not isinstance(gradient, Rows)]
    return tf.linalg.global_norm(joined + (replicas.totals(own) if own else []))


def with_moving_average(optimizer: Factory, decay: float = 0.999) -> OptimizerFactory:
    """Keeps an average of the weights, which evaluation, prediction and export then use.

    Early on the decay is `(1 + step) / (10 + step)`, to soon forget the initial weights.
    """
    check_range("The moving average's decay", decay, 0, 1)

    def apply(pairs: Pairs, apply_inner: Apply) -> tf.Operation:
        step = _v1.train.get_or_create_global_step().read_value()
        with tf.control_dependencies([apply_inner(pairs)]):
            return tf.train.ExponentialMovingAverage(decay, step).apply(_v1.trainable_variables())

    factory = OptimizerFactory.from_callable(optimizer)
    if factory.averages:
        raise UsageError("The optimizer keeps a moving average already. Use it once.")
    return factory.wrapped(lambda inner: _Wrapper(inner.optimizer, apply), averages=True)


def averaged_scaffold() -> Any:
    """Returns a Scaffold whose saver restores each weight from its moving average."""
    names = tf.train.ExponentialMovingAverage(0.0).variables_to_restore()
    return _v1.train.Scaffold(saver=_v1.train.Saver(names))


def with_frozen(optimizer: Factory, patterns: str | Sequence[str]) -> OptimizerFactory:
    """Freezes each variable whose name contains a match of one of the regular expressions."""
    factory = OptimizerFactory.from_callable(optimizer)
    compiled = _patterns(patterns)

    def is_frozen(variable: tf.Variable) -> bool:
        return any(pattern.search(replicas.name_of(variable)) for pattern in compiled)

    def trained(variables: list[tf.Variable]) -> list[tf.Variable]:
        names = list(map(replicas.name_of, _v1.global_variables()))
        for pattern in compiled:
            if not any(map(pattern.search, names)):
                shown = ", ".join(map(replicas.name_of, variables[:12]))
                if len(variables) > 12:
                    shown += " and so on"
                raise UsageError(
                    f"No variable matches {pattern.pattern!r}, which is to be frozen. "
                    f"They are named {shown}."
                )
        kept = [variable for variable in variables if not is_frozen(variable)]
        if not kept:
            raise UsageError("Every variable is frozen. Use a narrower pattern.")
        return kept

    def apply(pairs: Pairs, apply_inner: Apply) -> tf.Operation:
        kept = {id(variable) for variable in trained([variable for _, variable in pairs])}
        return apply_inner([pair for pair in pairs if id(pair[1]) in kept])

    return factory.wrapped(
        lambda inner: _Wrapper(inner.optimizer, apply, trained), frozen=factory.frozen + compiled
    )


def with_microbatches(optimizer: Factory, count: int) -> OptimizerFactory:
    """Runs each core's batch in `count` parts, one after another, for one update."""
    if not hasattr(count, "__index__") or count < 1:
        raise UsageError(f"The number of microbatches must be 1 or more, not {count!r}.")
    factory = OptimizerFactory.from_callable(optimizer)
    return dataclasses.replace(factory, microbatches=factory.microbatches * int(count))


class _Wrapper(tf.compat.v1.train.Optimizer):
    """An optimizer that changes how another one applies its gradients.

    `apply` takes the pairs and the inner update. `trained` selects the variables that get
    gradients.
    """

    def __init__(
        self,
        inner: Any,
        apply: Callable[[Pairs, Apply], tf.Operation],
        trained: Callable[[list[tf.Variable]], list[tf.Variable]] = list,
    ) -> None:
        super().__init__(use_locking=False, name=inner.get_name())
        self._inner, self._apply, self._trained = inner, apply, trained

    def compute_gradients(self, loss: Any, var_list: Any = None, *args: Any, **kwargs: Any) -> Any:
        variables = _v1.trainable_variables() if var_list is None else list(var_list)
        return self._inner.compute_gradients(loss, self._trained(variables), *args, **kwargs)

    def apply_gradients(
        self, grads_and_vars: Any, global_step: Any = None, name: Any = None
    ) -> Any:
        pairs = [(tf.convert_to_tensor(g), x) for g, x in grads_and_vars if g is not None]
        update = self._apply(pairs, self._inner.apply_gradients)
        with tf.control_dependencies([update]):
            return tf.group(update if global_step is None else global_step.assign_add(1), name=name)

    def around(self, apply_inner: Apply) -> Apply:
        """Returns this wrapper's update, around another one than the inner optimizer's."""
        return lambda pairs: self._apply(pairs, apply_inner)

    def get_slot(self, var: tf.Variable, name: str) -> Any:
        return self._inner.get_slot(var, name)

    def get_slot_names(self) -> list[str]:
        return self._inner.get_slot_names()

    def variables(self) -> list[tf.Variable]:
        return self._inner.variables()


def _patterns(given: str | Iterable[str]) -> tuple[re.Pattern[str], ...]:
    try:
        return tuple(map(re.compile, [given] if isinstance(given, str) else given))
    except re.error as error:
        raise UsageError(f"{error.pattern!r} is no regular expression: {error}.") from None
