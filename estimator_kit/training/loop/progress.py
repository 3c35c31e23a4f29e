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
    """On a TPU, a model_fn that logs its own scalars calls `report` from another thread."""

    def __init__(self, max_steps: int, options: Options) -> None:
        self._max_steps, self._options = max_steps, options
        self._bar: tqdm[Any] | None = None
        self._reported = threading.Condition()
        self._first_nan: int | None = None
        self.model_reports = False
        self.scalars: Mapping[str, Any] = {}
        """The tensors that a model_fn wants logged, whose values `advance` expects."""

    def claim_report(self) -> Report:
        self.model_reports = True
        return self.report

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        token = display.set(self)
        try:
            yield
        finally:
            display.reset(token)
            if self._bar is not None:
                self._bar.close()

    def start(self, step: int, resumed: bool) -> None:
        self._step, self._last_step, self._last_time = step, step, time.monotonic()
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
        before, self._step, every = self._step, step, self._options.log_every_steps
        if self._bar is not None:
            self._bar.update(step - before)
        if step // every > before // every and not self.model_reports:
            scalars = {"loss": loss} | dict(zip(self.scalars, map(float, values), strict=True))
            events.write_scalars(self._options.model_dir, step, scalars)
            self.report(step, scalars)

    def report(self, step: int, scalars: Mapping[str, float]) -> None:
        with self._reported:
            if math.isnan(scalars["loss"]):
                self._first_nan = self._first_nan or step
            else:
                self._show(step, scalars)
            self._reported.notify_all()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Lets the steps so far have their say first, and keeps the pause out of the speed."""
        due = self._step - self._step % self._options.log_every_steps
        self._wait_for_the_model(lambda: self._last_step >= due)
        began = time.monotonic()
        yield
        self._last_time += time.monotonic() - began

    def first_nan_step(self) -> int | None:
        self._wait_for_the_model(lambda: self._first_nan is not None)
        return self._first_nan

    def _wait_for_the_model(self, is_told: Callable[[], bool]) -> None:
        with self._reported:
            self._reported.wait_for(is_told, _REPORT_WAIT_SECONDS if self.model_reports else 0)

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
