"""The open training session: runs the graph, tracks the global step and writes summaries."""

from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.compat.driver import events
from estimator_kit.compat.driver.program import Program
from estimator_kit.config.options import Options
from estimator_kit.training.loop.progress import Progress
from estimator_kit.training.session import orders
from estimator_kit.training.session.stepper import Stepper

_v1 = tf.compat.v1


class Fetches(NamedTuple):
    """The tensors that training reads. They must be made before the session finalizes the graph."""

    global_step: tf.Tensor
    each_run: list[tf.Tensor]
    """The loss, the model's own scalars, and then the new global step if `includes_step`."""
    includes_step: bool
    summaries: list[tf.Tensor]
    """Fetched on the logged steps only."""


def make_fetches(program: Program, progress: Progress, writes_summaries: bool) -> Fetches:
    """Adds to the default graph the ops that read the global step and merge the summaries."""
    summaries = _model_summaries(program) if writes_summaries else []
    global_step = _v1.train.get_global_step().read_value()
    each_run = [program.results, *progress.scalars.values()]
    # A hook may change the step, and a TPU's is read only once a loop.
    includes_step = not program.step_hooks()
    if includes_step:
        with tf.control_dependencies(tf.nest.flatten(program.work)):
            each_run.append(_v1.train.get_global_step().read_value())
    return Fetches(global_step, each_run, includes_step, summaries)


def _model_summaries(program: Program) -> list[tf.Tensor]:
    if program.scaffold.summary_op is not None:
        return tf.nest.flatten(program.scaffold.summary_op)
    # `Progress` writes the loss, on the same steps on every device.
    own = [x for x in _v1.get_collection(_v1.GraphKeys.SUMMARIES) if x.op.name != "loss"]
    return [_v1.summary.merge(own, collections=[])] if own else []


class TrainingSession:
    """Runs the training graph in an open session, and knows which global step it has reached."""

    def __init__(
        self, program: Program, stepper: Stepper, raw: Any, fetches: Fetches, options: Options
    ) -> None:
        """`raw` is the plain `tf.Session` that `stepper` has opened."""
        self.program = program
        self.stepper = stepper
        self.raw = raw
        self._fetches = fetches
        self._options = options
        self._read_step = raw.make_callable(fetches.global_step)
        self.step = int(self._read_step())
        self._summarized_step = self.step
        self._loop_length = 0

    def set_loop_length(self, count: int) -> None:
        """Tells a TPU, and the other hosts of a pod, how many steps the next run takes."""
        assert self.program.loop_length is not None
        if count != self._loop_length:
            self.program.loop_length.load(count, self.raw)
            self._loop_length = count
        orders.give("steps", count)

    def run(self, count: int) -> list[Any]:
        """Runs the graph once, for `count` steps. Returns the loss and the model's own scalars."""
        fetches, before, every = self._fetches, self.step, self._options.log_every_steps
        is_logged = before == 0 or (before + count) // every > self._summarized_step // every
        summaries = fetches.summaries if is_logged else []
        values = self.stepper.train(fetches.each_run + summaries)
        serialized = [values.pop() for _ in summaries]
        self.step = int(values.pop() if fetches.includes_step else self._read_step())
        for summary in serialized:
            events.write_summary(self._options.model_dir, self.step, summary)
            self._summarized_step = self.step
        return values

    def refresh_step(self) -> None:
        """Reads the global step again, which other workers may have advanced."""
        self.step = int(self._read_step())

    def wait_for_host_calls(self) -> None:
        """Returns once a TPU's host calls have caught up with its steps."""
        self.program.wait_for_host_calls(self.raw)
