"""Shows training as a bar on a terminal and as plain lines elsewhere, and tells TensorBoard."""

import contextlib
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tqdm import tqdm

from estimator_kit.compat.driver import events
from estimator_kit.config.options import Options
from estimator_kit.console import say
from estimator_kit.contract.display import Report, display
from estimator_kit.contract.metrics import format_scalars

_REPORT_WAIT_SECONDS = 5.0


class Progress:
    """Shows the loss and the speed, and writes them to the event file.

    It is a `Display`. On a TPU, a model_fn that logs its own scalars calls `report` from another
    thread.
    """

    def __init__(self, max_steps: int, options: Options) -> None:
        self._max_steps, self._options = max_steps, options
        self._bar: tqdm[Any] | None = None
        self._reported = threading.Condition()
        self._first_nan: int | None = None
        self._step = 0
        self._last_step = 0
        """The step of the last report, which was made at `_last_time`."""
        self._last_time = time.monotonic()
        self.model_reports = False
        """Whether the model_fn calls `report` itself."""
        self.scalars: Mapping[str, Any] = {}
        """The tensors that a model_fn wants logged, whose values `advance` expects."""

    def claim_report(self) -> Report:
        """Returns `report` for a model_fn to call, and leaves the reporting to that."""
        self.model_reports = True
        return self.report

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        """Lets a model_fn that is built in the block find this display. Closes the bar after."""
        token = display.set(self)
        try:
            yield
        finally:
            display.reset(token)
            if self._bar is not None:
                self._bar.close()

    def start(self, step: int, resumed: bool) -> None:
        """Starts the clock and the bar at the session's first step."""
        self._step = self._last_step = step
        self._last_time = time.monotonic()
        display.set(None)  # The graph is built. A hook may train an Estimator of its own.
        events.write_start(self._options.model_dir, step + 1 if resumed else 0)
        if sys.stdout.isatty():
            self._bar = tqdm(
                total=self._max_steps,
                initial=step,
                unit="step",
                file=sys.stdout,
                dynamic_ncols=True,
            )

    def advance(self, step: int, loss: float, values: Sequence[Any]) -> None:
        """Moves on to a step, and reports it if one is due. `values` are those of `scalars`."""
        before, every = self._step, self._options.log_every_steps
        self._step = step
        if self._bar is not None:
            self._bar.update(step - before)
        if step // every > before // every and not self.model_reports:
            scalars = {"loss": loss} | dict(zip(self.scalars, map(float, values), strict=True))
            events.write_scalars(self._options.model_dir, step, scalars)
            self.report(step, scalars)

    def report(self, step: int, scalars: Mapping[str, float]) -> None:
        """Shows a step's scalars, or notes the step if its loss is NaN."""
        with self._reported:
            if math.isnan(scalars["loss"]):
                self._first_nan = self._first_nan or step
            else:
                self._show(step, scalars)
            self._reported.notify_all()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Waits for the reports so far, and keeps the block's time out of the speed."""
        due = self._step - self._step % self._options.log_every_steps
        self._wait_for_the_model(lambda: self._last_step >= due)
        began = time.monotonic()
        yield
        self._last_time += time.monotonic() - began

    def first_nan_step(self) -> int | None:
        """Returns the first step that was reported with a NaN loss, if any."""
        self._wait_for_the_model(lambda: self._first_nan is not None)
        return self._first_nan

    def _wait_for_the_model(self, has_reported: Callable[[], bool]) -> None:
        """Gives a model_fn that reports from another thread a few seconds to catch up."""
        if self.model_reports:
            with self._reported:
                self._reported.wait_for(has_reported, _REPORT_WAIT_SECONDS)

    def _show(self, step: int, scalars: Mapping[str, float]) -> None:
        now = time.monotonic()
        speed = (step - self._last_step) / max(now - self._last_time, 1e-9)
        self._last_step, self._last_time = step, now
        examples = speed * self._options.train_batch_size
        events.write_scalars(
            self._options.model_dir, step, {"examples/sec": examples, "global_step/sec": speed}
        )
        if self._bar is not None:
            self._bar.set_postfix_str(format_scalars(scalars), refresh=False)
        else:
            say(f"step {step}/{self._max_steps}: {format_scalars(scalars)} ({speed:.1f} steps/s)")
