"""Starts again from the last checkpoint when the TPU or a peer is unavailable."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

import tensorflow as tf

from estimator_kit.contract.errors import Lost, Unavailable

_logger = logging.getLogger(__name__)

_Outcome = TypeVar("_Outcome")

_LONGEST_DELAY_SECONDS = 300.0


def retrying(
    attempt: Callable[[], _Outcome],
    retries: int,
    first_delay: float,
    progress: Callable[[], object],
) -> _Outcome:
    """Calls `attempt`, and again after a doubling delay each time that it is Unavailable.

    The count starts again whenever an attempt has changed what `progress` returns.
    """
    failures, delay = 0, first_delay
    while True:
        before = progress()
        try:
            return attempt()
        except tf.errors.UnavailableError as error:
            failure = Unavailable.from_op_error(error)
        except Lost:
            raise
        except Unavailable as error:
            failure = error
        if progress() != before:
            failures, delay = 0, first_delay
        if failures == retries:
            raise Unavailable(
                f"{failure}\nGave up after {retries} {'retry' if retries == 1 else 'retries'}. "
                "Run the same command again to resume."
            ) from failure
        failures += 1
        _logger.warning("%s\nRetry %d of %d follows in %g s.", failure, failures, retries, delay)
        time.sleep(delay)
        delay = min(2 * delay, max(first_delay, _LONGEST_DELAY_SECONDS))
