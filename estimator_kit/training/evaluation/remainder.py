"""Evaluates the examples after the last whole batch, for a model_fn that knows no padding.

They run first, as one smaller batch in a graph of their own. The metrics of the whole batches then
count on from that graph's totals.
"""

import dataclasses
import logging
from typing import Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.compat import graphs
from estimator_kit.compat.driver.program import Program
from estimator_kit.config.options import Options
from estimator_kit.contract.built import BuiltInputFn
from estimator_kit.contract.calling import ModelFn, name_of
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import gist
from estimator_kit.job.estimator import driven_estimator
from estimator_kit.storage.checkpoints import Checkpoint
from estimator_kit.supervision.watchdog import Watchdog
from estimator_kit.training.evaluation.one_pass import Evaluation

_logger = logging.getLogger(__name__)
_v1 = tf.compat.v1


class Remainder:
    """Adds an input's last examples to an evaluation of its whole batches, or warns why not."""

    def __init__(
        self,
        model_fn: ModelFn,
        input_fn: BuiltInputFn,
        estimator: Any,
        options: Options,
        watchdog: Watchdog,
    ) -> None:
        self._input_fn = input_fn
        self._evaluation: Evaluation | None = None
        self.size = input_fn.source.num_examples - input_fn.num_examples
        """How many examples it adds."""
        if options.use_tpu:
            self._give_up("a TPU takes only whole batches")
            return
        smaller = driven_estimator(
            model_fn,
            dataclasses.replace(options, eval_batch_size=self.size),
            estimator.config,
            {"max_steps": estimator.params["max_steps"]},
        )
        self._evaluation = Evaluation(smaller, input_fn.remainder(), 1, watchdog)

    def run_with(
        self, whole: Evaluation, checkpoint: Checkpoint, beside_training: bool
    ) -> dict[str, Any]:
        """Returns the metrics of all the examples."""
        totals = _totals_in(whole.program)
        own = self._run(checkpoint, totals)
        if not own:
            return whole.run(checkpoint, beside_training)
        metrics = whole.run(checkpoint, beside_training, [_Load(totals, own["totals"])])
        share = self.size / self._input_fn.source.num_examples
        return metrics | {"loss": (1 - share) * metrics["loss"] + share * own["loss"]}

    def _run(self, checkpoint: Checkpoint, wanted: list[tf.Variable]) -> dict[str, Any] | None:
        """Returns the smaller batch's `loss` and `totals`, or None if they cannot be had."""
        if not self._evaluation:
            return None
        try:
            program = self._evaluation.program
        except Exception as error:  # The user's code may raise anything.
            self._give_up(f"the model_fn fails on a batch of {self.size} ({gist(str(error))})")
            return None
        totals = _totals_in(program)
        shapes = [each.shape for each in totals]
        are_alike = shapes == [each.shape for each in wanted]
        if not are_alike or not all(shape.is_fully_defined() for shape in shapes):
            self._give_up("the shapes of the metrics depend on the batch")
            return None
        if not self._evaluation.can_run_again(program):
            self._give_up("the model_fn's hooks or Python functions would not see all batches")
            return None
        fetches = {"loss": program.results["loss"], "totals": totals}
        try:
            return self._evaluation.run(checkpoint, beside_training=False, fetches=fetches)
        except (tf.errors.InvalidArgumentError, UsageError) as error:
            self._give_up(f"the last batch, of {self.size}, fails ({gist(str(error))})")
            return None

    def _give_up(self, reason: str) -> None:
        """Leaves the last examples out from now on, with a warning."""
        self._evaluation, self.size = None, 0
        _logger.warning(
            "Only %s of the %s examples in %s are evaluated, as %s. Use an --eval-batch-size "
            "that divides their number.",
            f"{self._input_fn.num_examples:,}",
            f"{self._input_fn.source.num_examples:,}",
            name_of(self._input_fn),
            reason,
        )


class _Load(tf.compat.v1.train.SessionRunHook):
    """Gives variables their values once the session has initialized them."""

    def __init__(self, variables: list[tf.Variable], values: list[Any]) -> None:
        self._variables, self._values = variables, values

    @override
    def after_create_session(self, session: Any, coord: Any) -> None:
        for variable, value in zip(self._variables, self._values, strict=True):
            variable.load(value, session)


def _totals_in(program: Program) -> list[tf.Variable]:
    """Returns the variables in which the metrics count, in the order of their names.

    The loss is left out, as Estimator's mean of it would weigh a small batch like a whole one.
    """
    metrics = [x for name, x in program.results.items() if name not in ("loss", "global_step")]
    ops = [x if isinstance(x, tf.Operation) else x.op for x in tf.nest.flatten(metrics)]
    needed = set(graphs.ops_behind(ops))
    local = program.graph.get_collection(_v1.GraphKeys.LOCAL_VARIABLES)
    return sorted((x for x in local if x.op in needed), key=lambda x: x.op.name)
