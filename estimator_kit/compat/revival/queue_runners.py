"""Has a session wait for all threads of `numpy_input_fn` and `pandas_input_fn`."""

import threading
from typing import Any

from estimator_kit.compat.patches import Patch, Scope

_THREADS = Patch(
    "estimator.inputs.queues.feeding_queue_runner:_FeedingQueueRunner.create_threads",
    Scope.INSTALL,
    "It hides threads from the coordinator, and one that outlives Python aborts the process",
)


def join_their_threads() -> None:
    """Has each feeding queue runner register its threads with the session's coordinator."""
    _THREADS.wrap(_create_and_register)


def _create_and_register(
    create: Any, runner: Any, sess: Any, coord: Any = None, *args: Any, **kwargs: Any
) -> list[threading.Thread]:
    threads = create(runner, sess, coord, *args, **kwargs)
    if coord:
        for thread in threads:
            coord.register_thread(thread)
    return threads
