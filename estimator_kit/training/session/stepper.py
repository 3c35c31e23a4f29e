"""Runs a program's steps, with as little between them as its hooks allow."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.compat.driver.program import Program
from estimator_kit.compat.speed import sessions, step_cost, stepping
from estimator_kit.storage import downloads
from estimator_kit.topology import address_syntax

_logger = logging.getLogger(__name__)
_v1 = tf.compat.v1

_NOTE_AFTER_STEPS = 50
_LEVELS = ("trace_level", "timeout_in_ms", "inter_op_thread_pool")

ENDS_OF_INPUT = (tf.errors.OutOfRangeError, StopIteration)


class InputEnded(Exception):
    """The training input has no further batch."""


class Stepper:
    """Opens a session for a program, and takes its steps.

    Every step is one run of Estimator's own graph, and every hook sees every step.
    """

    def __init__(self, program: Program) -> None:
        self._program, self._hooks = program, program.step_hooks()
        self._work = tf.nest.flatten([program.work, program.host_calls])
        # A MonitoredSession's own `run` raises what went wrong in their threads.
        self._has_threads = program.on_tpu or program.has_queue_runners()
        self._shares_coordinator = self._has_threads or program.has_user_hooks()
        self._is_small = not self._has_threads and stepping.is_small(
            self._work, program.datasets, program.config
        )
        self._prepared: dict[tuple[int, ...], Callable[[], list[Any]]] = {}
        self._agreement = program.agreement
        self._stop_requested = False
        self._may_warn_of_slow_hook = self._is_small
        self._slow_steps = 0
        # Both are set while `opened` lasts.
        self._monitored: Any = None
        self._session: Any = None

    @contextlib.contextmanager
    def opened(self, checkpoint: str | None, first: list[Any], last: list[Any]) -> Iterator[Any]:
        """Yields the plain session. `first` and `last` are hooks that do nothing at each step."""
        if self._program.on_tpu or step_cost.has_fixed_examples(self._program.graph):
            sessions.keep_convolution_plans()
        if checkpoint and address_syntax.kind(self._program.master) != "grpc":
            checkpoint = downloads.copy_or_original(checkpoint)
        config = stepping.tuned(self._program.config, self._is_small)
        with stepping.optimized(self._program.graph, [self._work, self._program.results]):
            self._monitored = self._program.session(checkpoint, first, last, config)
        with self._monitored:
            self._session = self._monitored.raw_session()
            stepping.cache_runs(self._session, self._is_small)
            yield self._session

    def should_stop(self) -> bool:
        """Returns whether a hook or another worker has asked to stop, or the input has ended."""
        return self._stop_requested or (self._shares_coordinator and self._monitored.should_stop())

    def all_continue(self, this_one_does: bool) -> bool:
        """Returns whether this worker and all that are in step with it want another step.

        Synchronous workers call this before each step, and once when they want no more.
        """
        if self._agreement and not self._agreement.all_continue(self._session, this_one_does):
            self._agreement, self._stop_requested = None, True
            return False
        return this_one_does

    def train(self, fetches: Sequence[tf.Tensor]) -> list[Any]:
        """Takes a step as `run` does, but raises InputEnded at the end of the input."""
        try:
            return self.run(fetches)
        except ENDS_OF_INPUT as error:
            if type(error) not in ENDS_OF_INPUT:  # As in Estimator, a subclass is a failure.
                raise
            self._agreement = None  # Other workers may be inside the step.
            raise InputEnded from None

    def run(self, fetches: Sequence[tf.Tensor] = ()) -> list[Any]:
        """Takes one step, or on a TPU one loop of them."""
        if self._has_threads:
            return self._monitored.run([self._program.work, list(fetches)])[1]
        return self._run_with_hooks(fetches) if self._hooks else self._run_prepared(fetches)

    def _run_prepared(self, fetches: Sequence[tf.Tensor]) -> list[Any]:
        """Takes a step through a callable that is made once for each list of fetches."""
        key = tuple(map(id, fetches))
        if key not in self._prepared:
            self._prepared[key] = stepping.prepared_step(
                self._session, fetches, self._work, self._is_small
            )
        return self._prepared[key]()

    def _run_with_hooks(self, fetches: Sequence[tf.Tensor]) -> list[Any]:
        """Takes a step with the hooks around it, as a MonitoredSession would."""
        original = _v1.train.SessionRunArgs([self._program.work, *fetches[:1]])
        context = _v1.train.SessionRunContext(original, self._session)
        asked = enumerate(hook.before_run(context) for hook in self._hooks)
        requests = {index: request for index, request in asked if request is not None}
        options, metadata = _v1.RunOptions(), _v1.RunMetadata()
        if requests:
            wanted = {i: each.fetches for i, each in requests.items() if each.fetches is not None}
            feeds = _merged(list(requests.values()), options)
            everything = list(fetches), wanted, self._work
            values, answers, _ = self._session.run(everything, feeds, options, metadata)
            self._count_slow_step([i for i, x in requests.items() if x.feed_dict or x.options])
        else:
            values, answers = self._run_prepared(fetches), {}
            self._slow_steps = 0
        for index, hook in enumerate(self._hooks):
            hook.after_run(
                context, _v1.train.SessionRunValues(answers.get(index), options, metadata)
            )
        self._stop_requested |= context.stop_requested
        return values

    def _count_slow_step(self, slow_hooks: list[int]) -> None:
        """Warns once of a hook that keeps a small model off the fast path, step after step."""
        self._slow_steps = self._slow_steps + 1 if slow_hooks else 0
        if self._may_warn_of_slow_hook and self._slow_steps == _NOTE_AFTER_STEPS:
            self._may_warn_of_slow_hook = False
            _logger.warning(
                "%s gives feeds or run options in every step, which slows a model this small. "
                "Steps without either take the fast path.",
                type(self._hooks[slow_hooks[0]]).__name__,
            )


def _merged(requests: list[Any], options: Any) -> dict[Any, Any]:
    """Returns the hooks' feeds, and adds their options to `options`."""
    feeds: dict[Any, Any] = {}
    for request in requests:
        if twice := feeds.keys() & (request.feed_dict or {}).keys():
            raise RuntimeError(f"Two hooks feed the same tensors: {twice}. Leave out one.")
        feeds.update(request.feed_dict or {})
        if request.options:
            highest = {x: max(getattr(options, x), getattr(request.options, x)) for x in _LEVELS}
            options.MergeFrom(request.options)
            options.MergeFrom(_v1.RunOptions(**highest))
    return feeds
