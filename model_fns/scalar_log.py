"""Carries scalars from the training step to the log and the event file, on any device."""

import contextlib
import threading
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.compat.driver import events
from estimator_kit.contract.display import display
from estimator_kit.contract.metrics import format_scalars


class ScalarLog(tf.compat.v1.train.SessionRunHook):
    """A hook that logs the scalars which a spec's host call receives.

    The host call puts them in a queue, and a thread of this hook takes them out. That is because
    hooks cannot see into a TPU's loop, and a host call may run on another machine.
    """

    def __init__(self, names: list[str], every_steps: int, summary_dir: str | None) -> None:
        self._names = names
        self._every_steps = every_steps
        self._summary_dir = summary_dir
        driver = display.get()
        self._report = driver.claim_report() if driver else _log_with_tensorflow

    def host_fn(self, steps: tf.Tensor, values: tf.Tensor) -> list[tf.Operation]:
        """Queues the mean of the replicas' rows, if the step is due or the loss is NaN."""
        shapes = [[], [len(self._names)]]
        queue = tf.queue.FIFOQueue(-1, [tf.int64, tf.float32], shapes, name="scalar_log")
        self._dequeue, self._close = queue.dequeue(), queue.close()
        is_nan = tf.reduce_any(tf.math.is_nan(values[:, 0]))  # The loss comes first.
        # One row or none, so that no condition is needed.
        rows = tf.cast(tf.equal(steps[0] % self._every_steps, 0) | is_nan, tf.int32)
        return [queue.enqueue_many([steps[:rows], tf.reduce_mean(values, 0, keepdims=True)[:rows]])]

    @override
    def after_create_session(self, session: Any, coord: Any) -> None:
        self._thread = threading.Thread(target=self._drain, args=(session,), daemon=True)
        self._thread.start()

    @override
    def end(self, session: Any) -> None:
        session.run(self._close)
        self._thread.join()

    def _drain(self, session: Any) -> None:
        while record := self._next_record(session):
            step, scalars = record
            if self._summary_dir:
                events.write_scalars(self._summary_dir, step, scalars)
            self._report(step, scalars)

    def _next_record(self, session: Any) -> tuple[int, dict[str, float]] | None:
        # The queue or the session has closed. If by an error, the training loop raises it.
        with contextlib.suppress(tf.errors.OpError, RuntimeError):
            step, values = session.run(self._dequeue)
            return int(step), dict(zip(self._names, values.tolist(), strict=True))
        return None


def _log_with_tensorflow(step: int, scalars: Mapping[str, float]) -> None:
    tf.get_logger().info("step %d: %s", step, format_scalars(scalars))
