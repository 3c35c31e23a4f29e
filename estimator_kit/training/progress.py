"""Shows training as a bar on a terminal, and as plain lines anywhere else."""

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import tensorflow as tf
from tqdm import tqdm

from estimator_kit.contract import Report, claim_report, format_scalars

_logger = logging.getLogger(__name__)

_STALLED_AFTER_STEPS = 100


def say(line: str) -> None:
    # To stdout, as job services log every line of stderr as an error.
    encoding = sys.stdout.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), flush=True)


class Progress:
    def __init__(self, max_steps: int) -> None:
        self._max_steps = max_steps
        self._bar: tqdm[Any] | None = None
        self._last = (0, time.monotonic())
        self.model_reports = False

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        def claim() -> Report:
            self.model_reports = True
            return self.report

        token = claim_report.set(claim)
        try:
            yield
        finally:
            claim_report.reset(token)
            if self._bar is not None:
                self._bar.close()

    def start(self, step: int) -> None:
        self._last = (step, time.monotonic())
        if sys.stdout.isatty() and self._bar is None:
            self._bar = tqdm(
                total=self._max_steps,
                initial=step,
                unit="step",
                file=sys.stdout,
                dynamic_ncols=True,
            )

    def advance(self, step: int) -> None:
        if self._bar is not None and step > self._bar.n:
            self._bar.update(step - self._bar.n)

    def report(self, step: int, scalars: Mapping[str, float]) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(format_scalars(scalars), refresh=False)
            return
        (last_step, then), now = self._last, time.monotonic()
        self._last = (step, now)
        speed = (step - last_step) / max(now - then, 1e-9)
        say(f"step {step}/{self._max_steps}: {format_scalars(scalars)} ({speed:.1f} steps/s)")


class ProgressHook(tf.compat.v1.train.SessionRunHook):
    """Moves the bar, and reports the loss of a model_fn that does not do so itself."""

    def __init__(
        self, progress: Progress, on_start: Callable[[], None], every_steps: int, steps_per_run: int
    ) -> None:
        self._progress = progress
        self._on_start = on_start
        self._every = every_steps
        self._runs_until_stalled = -(-_STALLED_AFTER_STEPS // steps_per_run)
        self._idle_runs = 0

    def begin(self) -> None:
        self._step_tensor = tf.compat.v1.train.get_global_step().read_value()
        # Estimator adds the spec's loss to this collection just before it starts its hooks.
        self._loss = tf.compat.v1.get_collection(tf.compat.v1.GraphKeys.LOSSES)[-1]

    def after_create_session(self, session: Any, coord: Any) -> None:
        self._on_start()
        self._read_step = session.make_callable(self._step_tensor)
        self._step = int(self._read_step())
        self._progress.start(self._step)

    def before_run(self, run_context: Any) -> Any:
        return tf.compat.v1.train.SessionRunArgs(self._loss)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        previous, self._step = self._step, int(self._read_step())
        self._progress.advance(self._step)
        is_due = self._step // self._every > previous // self._every
        if is_due and not self._progress.model_reports:
            self._progress.report(self._step, {"loss": run_values.results.item()})
        self._idle_runs = self._idle_runs + 1 if self._step == previous else 0
        if self._idle_runs == self._runs_until_stalled:
            _logger.warning(
                "The global step is stuck at %d, so training may never end. Pass "
                "global_step=tf.compat.v1.train.get_global_step() to the optimizer's minimize.",
                self._step,
            )
