"""The hosts of a running pod: their messages, and how they end together."""

import atexit
import collections
import contextlib
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from estimator_kit.contract.errors import EXIT_CODES, Unavailable
from estimator_kit.process import signal_listeners
from estimator_kit.topology.patience import Patience
from estimator_kit.tpu.pod.links import Link, Silent

RESTART = "Run the same command again on every host, to resume."

# So that a host with a failure of its own, such as one that all share, can report that instead.
_GRACE_SECONDS = 5.0
_GONE = object()
_FAILURES = {
    x.__name__: x for x in (KeyError, OSError, TypeError, ValueError, RuntimeError, Exception)
}


class Pod:
    """This host's view of a pod, through which it exchanges values with the other hosts.

    The first host has a link to each other one. A topic is an ordered stream of messages, and all
    hosts must make the same calls on it.
    """

    def __init__(
        self, rank: int, names: Sequence[str], links: Mapping[int, Link], patience: Patience
    ) -> None:
        """`patience` is that of the links."""
        self.rank, self.count, self.names, self._links = rank, len(names), names, links
        self.patience = patience
        self.runs_one_script = True
        """False if the first host decides everything, and the others take its orders."""
        self.compares_inputs = False
        """Whether hosts that take orders compare each input that they build, as a script's do."""
        self.shares_files = True
        """False if each host writes checkpoints and exports of its own, as in `selftest`."""
        self.is_interrupted = False
        """Whether any host has got SIGTERM."""
        self._defers = False  # Within `deferring_sigterm`.
        self._is_alone = False  # Within `run_on_first_host`.
        self._has_left = False
        self._culprit: int | None = None  # The host that was lost first.
        self._lock = threading.Lock()
        self._inboxes: dict[tuple[int, str], queue.Queue[Any]] = collections.defaultdict(
            queue.Queue
        )
        self._closed: set[int] = set()
        self._handler: Any = None
        if threading.current_thread() is threading.main_thread():
            self._handler = signal.signal(signal.SIGTERM, self._on_sigterm)
            os.register_at_fork(after_in_child=self._reset_in_child)
        until_exit = contextlib.ExitStack()
        until_exit.enter_context(signal_listeners.listening(self._hear))
        atexit.register(until_exit.close)
        for peer in links:
            threading.Thread(target=self._listen, args=(peer,), daemon=True).start()

    def share(self, value: Any, topic: str) -> Any:
        """Returns the first host's value. That host does not wait for the others."""
        if self.rank:
            return self._receive(0, topic)
        self._tell(topic, value)
        return value

    def gather(self, value: Any, topic: str) -> list[Any]:
        """Returns every host's value, by rank, once all have called it."""
        if self.rank:
            self._tell(topic, value)
            return self._receive(0, topic)
        others = [self._receive(peer, topic) for peer in sorted(self._links)]
        return self.share([value, *others], topic)

    def run_on_first_host(self, act: Callable[[], Any]) -> Any:
        """Calls `act` on the first host alone. The others wait, and get its result or error."""
        if self._is_alone or not self.runs_one_script:
            return act()
        self.gather(None, "script")
        self._is_alone = True
        try:
            outcome: Any = None if self.rank else act()
        except Exception as error:  # The script may catch it, and go on.
            kind = next(name for name, each in _FAILURES.items() if isinstance(error, each))
            self.share([kind, f"On the first host: {type(error).__name__}: {error}"], "script")
            raise
        finally:
            self._is_alone = False
        # A link carries JSON, so a path in bytes travels as text.
        own = ["bytes", os.fsdecode(outcome)] if isinstance(outcome, bytes) else ["", outcome]
        kind, shared = self.share(own, "script")
        if kind in _FAILURES:
            raise _FAILURES[kind](shared)
        return os.fsencode(shared) if kind == "bytes" else shared

    @property
    def is_in_step(self) -> bool:
        """Whether the other hosts are running the same Python as this thread."""
        is_main = threading.current_thread() is threading.main_thread()
        return is_main and self.runs_one_script and not self._is_alone

    @contextlib.contextmanager
    def deferring_sigterm(self) -> Iterator[None]:
        """Holds a SIGTERM to any host back until the block ends. It only sets `is_interrupted`."""
        outer, self._defers = self._defers, True
        try:
            yield
        finally:
            self._defers = outer
        if self.is_interrupted:
            self._on_sigterm()

    def leave(self, in_order: bool = True) -> None:
        """Closes the links.

        After leaving `in_order`, the others end only once they need this host.
        """
        if not self._has_left:
            if in_order:
                self._try_to_tell("farewell", None)
            self._has_left = True
            for link in self._links.values():
                link.close()

    def end(self, peer: int | None = None, problem: str = "has left the pod") -> NoReturn:
        """Reports the loss of a host, and ends this process.

        No exception can reach a thread that waits inside a collective.
        """
        if peer is None and self._culprit is None:
            time.sleep(1)  # A collective may fail before the news arrives of who has gone.
        with self._lock:
            culprit = peer if self._culprit is None else self._culprit
            if self.is_interrupted or self.patience.received:
                code = 128 + signal.SIGTERM
            else:
                self._try_to_tell("culprit", culprit)
                who = "A host" if culprit is None else self.names[culprit].capitalize()
                print(f"error: {who} {problem}. {RESTART}", file=sys.stderr)
                code = EXIT_CODES[Unavailable]
            for stream in (sys.stdout, sys.stderr):
                stream.flush()
            os._exit(code)

    def _try_to_tell(self, topic: str, value: Any) -> None:
        """Sends a message on every link, and waits for a second at most.

        A link may be held by a message that is under way, or that a frozen host never reads.
        """
        deadline = time.monotonic() + 1
        senders = [
            threading.Thread(target=link.send, args=([topic, value],), daemon=True)
            for link in self._links.values()
        ]
        for sender in senders:
            sender.start()
        for sender in senders:
            sender.join(max(0, deadline - time.monotonic()))

    def _tell(self, topic: str, value: Any) -> None:
        for link in self._links.values():
            link.send([topic, value])

    def _inbox(self, peer: int, topic: str) -> "queue.Queue[Any]":
        with self._lock:
            return self._inboxes[peer, topic]

    def _receive(self, peer: int, topic: str) -> Any:
        inbox = self._inbox(peer, topic)
        if peer in self._closed and inbox.empty():
            self.end(peer)
        value = inbox.get()
        if value is _GONE:
            self.end(peer)
        return value

    def _listen(self, peer: int) -> None:
        """Sorts a peer's messages into the inboxes, and ends the process if the peer is lost."""
        has_said_farewell = False
        try:
            while True:
                topic, value = self._links[peer].next_message()
                if topic == "farewell":
                    has_said_farewell = True
                if topic == "culprit":
                    if value is not None:
                        self._culprit = value
                elif topic == "interrupt":
                    self._pass_on_interrupt()
                else:
                    self._inbox(peer, topic).put(value)
        except Silent as silence:
            if not self._has_left:
                self.end(peer, str(silence))
        except (OSError, EOFError, ValueError):
            pass
        with self._lock:
            self._closed.add(peer)
            for (sender, _), inbox in self._inboxes.items():
                if sender == peer:
                    inbox.put(_GONE)
        may_be_saving = self.is_interrupted and self.rank == 0
        if not (has_said_farewell or self._has_left or may_be_saving):
            if self._culprit is None:
                self._culprit = peer
            self._try_to_tell("culprit", self._culprit)
            time.sleep(_GRACE_SECONDS)
            if not self._has_left:
                self.end()

    def _pass_on_interrupt(self) -> None:
        if not self.is_interrupted:
            self.is_interrupted = True
            self._try_to_tell("interrupt", None)
            os.kill(os.getpid(), signal.SIGTERM)

    def _hear(self, number: int) -> None:
        """Tells the links' patience of a SIGTERM.

        Unlike a handler, this is called while the main thread waits inside a collective.
        """
        if number == signal.SIGTERM:  # A script may catch Ctrl-C, and go on.
            self.patience.note_signal(number)

    def _reset_in_child(self) -> None:
        """Restores SIGTERM's default.

        A forked worker must die when it is told to, and not interrupt the pod.
        """
        if signal.getsignal(signal.SIGTERM) == self._on_sigterm:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def _on_sigterm(self, *_: Any) -> None:
        if not self.is_interrupted:
            self.is_interrupted = True
            self._try_to_tell("interrupt", None)
        if not self._defers:
            signal.signal(signal.SIGTERM, self._handler or signal.SIG_DFL)
            sys.stdout.flush()
            signal.raise_signal(signal.SIGTERM)
            raise SystemExit(128 + signal.SIGTERM)
