"""Makes an optimizer for each graph, and says what else the model_fn must do for it."""

import dataclasses
import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.contract.calling import check_signature
from estimator_kit.contract.errors import UsageError
from model_fns.schedules.base import LearningRate, Schedule
from model_fns.sparse import rows

_train = tf.compat.v1.train


class GraphOptimizer(NamedTuple):
    """The optimizer of one graph, with its learning rate if that is known."""

    optimizer: Any
    learning_rate: tf.Tensor | None
    apply_with_rows: rows.Apply | None = None
    """Like `apply_gradients`, but also takes Rows. None if the rule updates only whole tables."""


@dataclasses.dataclass(frozen=True)
class OptimizerFactory:
    """Makes a new optimizer for each graph, and lists what else the model_fn must do.

    Calling it returns a `tf.compat.v1.train.Optimizer`, for a model_fn of your own.
    """

    make: Callable[[], GraphOptimizer]
    schedule: Schedule | None = None
    frozen: tuple[re.Pattern[str], ...] = ()
    microbatches: int = 1
    averages: bool = False

    @classmethod
    def from_callable(cls, optimizer: Callable[[], Any]) -> "OptimizerFactory":
        """Returns a factory as it is, and makes one of a user's plain function."""
        if isinstance(optimizer, OptimizerFactory):
            return optimizer
        if not callable(optimizer):
            raise UsageError(
                "Each graph needs its own optimizer, so give a factory such as "
                f"model_fns.optimizers.adam(1e-3) or a lambda, not {type(optimizer).__name__}."
            )
        check_signature(optimizer, "an optimizer factory", 0, ())
        return cls(lambda: GraphOptimizer(checked(optimizer()), None))

    @classmethod
    def scheduled(
        cls, create: Callable[[tf.Tensor], Any], rate: LearningRate, lazy: rows.Rule | None = None
    ) -> "OptimizerFactory":
        """Returns a factory that calls `create` with the current learning rate.

        `lazy` is the same update rule for the used rows of a table, if there is one.
        """
        schedule = Schedule.from_rate(rate)

        def make() -> GraphOptimizer:
            tensor = schedule(_train.get_or_create_global_step().read_value())
            optimizer = create(tensor)
            if lazy is None:
                return GraphOptimizer(optimizer, tensor)
            with_rows = functools.partial(rows.apply, lazy, tensor, optimizer.apply_gradients)
            return GraphOptimizer(optimizer, tensor, with_rows)

        return cls(make, schedule)

    def wrapped(self, wrap: Callable[[GraphOptimizer], Any], **changes: Any) -> "OptimizerFactory":
        """Returns a factory whose optimizers `wrap` has wrapped, with `changes` made."""

        def make() -> GraphOptimizer:
            inner = self.make()
            if isinstance(inner.optimizer, tf.compat.v1.tpu.CrossShardOptimizer):
                raise UsageError("Wrap the plain optimizer. CrossShardOptimizer must be outermost.")
            outer = wrap(inner)
            with_rows = outer.around(inner.apply_with_rows) if inner.apply_with_rows else None
            return GraphOptimizer(outer, inner.learning_rate, with_rows)

        return dataclasses.replace(self, make=make, **changes)

    def is_frozen(self, name: str) -> bool:
        """Returns whether `with_frozen` has frozen the variable of this name."""
        return any(pattern.search(name) for pattern in self.frozen)

    def __call__(self) -> Any:
        """Returns a new optimizer. It refuses if that would need the model_fn's help."""
        if self.microbatches > 1 or self.averages or (self.schedule and self.schedule.plateau):
            raise UsageError(
                "Microbatches, a moving average and reduce_on_plateau need more than an optimizer. "
                "Give this factory to model_fn_builder, uncalled."
            )
        return self.make().optimizer


def checked(optimizer: Any) -> Any:
    """Returns the optimizer, or raises UsageError unless it is of version 1's kind."""
    if not isinstance(optimizer, _train.Optimizer):
        raise UsageError(
            f"{type(optimizer).__name__} is not a tf.compat.v1.train.Optimizer, the only kind that "
            "TPUEstimator takes. Use one of those or of model_fns.optimizers, where from_keras "
            "adapts a Keras one."
        )
    return optimizer
