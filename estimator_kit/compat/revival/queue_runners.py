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
    _THREADS.wrap(_registered)


def _registered(
    create: Any, runner: Any, sess: Any, coord: Any = None, *args: Any, **kwargs: Any
) -> list[threading.Thread]:
    threads = create(runner, sess, coord, *args, **kwargs)
    for thread in threads if coord else ():
        coord.register_thread(thread)
    return threads
