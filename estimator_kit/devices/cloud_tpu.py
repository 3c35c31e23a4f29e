"""Finds a Cloud TPU and waits for it, within a bound. Estimator would wait for a day."""

import concurrent.futures
import contextlib
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import tensorflow as tf
from absl import flags

from estimator_kit.compat.tpu import tpu_client
from estimator_kit.contract.errors import Lost, UsageError
from estimator_kit.contract.wording import gist
from estimator_kit.devices.ports import Port
from estimator_kit.devices.tpu_address import RequestedTpu

_logger = logging.getLogger(__name__)

_Answer = TypeVar("_Answer")

_GONE = ("PREEMPTED", "TERMINATED", "DELETING", "STOPPING", "STOPPED")
_USABLE_HEALTH = (None, "HEALTHY", "HEALTH_UNSPECIFIED")
_LONGEST_PAUSE_SECONDS = 10.0
_LOOKUP_SECONDS = 60.0


class CloudTpu:
    """A TPU on other machines, by name or by address."""

    def __init__(self, requested: RequestedTpu, timeout: float) -> None:
        self._requested, self._timeout = requested, timeout
        self._ports: dict[str, Port] = {}
        self.resolver = self._resolver()

    def wait_until_ready(self) -> None:
        """Waits until a session can be opened on the TPU.

        It raises Lost after the timeout, and at once for a node that will not come back.
        """
        deadline = time.monotonic() + self._timeout
        pause, last_problem = 0.5, None
        while problem := self._why_not_ready(deadline):
            left = deadline - time.monotonic()
            if left <= 0:
                raise Lost(
                    f"The TPU {self._requested.address} was not ready within {self._timeout:g} s: "
                    f"{problem}. Check --tpu, or raise --tpu-timeout."
                )
            if problem != last_problem:
                _logger.warning("Waiting for the TPU %s: %s.", self._requested.address, problem)
            time.sleep(min(pause, left))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            last_problem = problem

    def check_alive(self) -> None:
        """Raises Lost if the node is gone. A session on it may hang instead of failing."""
        state = None
        with contextlib.suppress(Exception):  # A failed lookup says nothing about the node.
            state = _call_with_timeout(_LOOKUP_SECONDS, lambda: tpu_client.state(self.resolver))
        if state in _GONE:
            raise self._gone_error(str(state))

    def _resolver(self) -> Any:
        requested, make = self._requested, tf.distribute.cluster_resolver.TPUClusterResolver
        if not requested.is_name:
            return make(",".join(f"grpc://{each}" for each in requested.workers))
        advice = f"Give --tpu-zone and --gcp-project for the TPU {requested.address}"
        if not (requested.zone and requested.project) and os.environ.get("NO_GCE_CHECK") == "True":
            raise UsageError(f"{advice}, as NO_GCE_CHECK forbids asking the metadata server.")
        if not flags.FLAGS.is_parsed():  # The client reads flags of its own.
            flags.FLAGS.mark_as_parsed()
        try:
            return _call_with_timeout(
                min(self._timeout, _LOOKUP_SECONDS),
                lambda: make(requested.address, zone=requested.zone, project=requested.project),
            )
        except OSError as error:
            raise UsageError(f"{advice}. No metadata server told them: {error}") from error

    def _why_not_ready(self, deadline: float) -> str | None:
        def seconds_left() -> float:
            return max(deadline - time.monotonic(), 1.0)

        try:
            with self._lookup_explained():
                found = _call_with_timeout(seconds_left(), self._look_up)
        except _NotYet as error:
            return str(error)
        for address in found.job_tasks("worker"):
            if not self._ports.setdefault(address, Port(address)).answers():
                return f"nothing answers at {address}"
        return _why_no_session(found, seconds_left())

    def _look_up(self) -> Any:
        state, health = tpu_client.state(self.resolver), tpu_client.health(self.resolver)
        if state in _GONE:
            raise self._gone_error(state)
        if self._requested.is_name and state != "READY":
            raise _NotYet(f"it is {state}")
        if health not in _USABLE_HEALTH:
            raise _NotYet(f"its health is {health}")
        return self.resolver.cluster_spec()

    @contextlib.contextmanager
    def _lookup_explained(self) -> Iterator[None]:
        try:
            yield
        except (Lost, _NotYet):
            raise
        except OSError as error:
            raise _NotYet(f"the Cloud TPU service is out of reach ({error})") from error
        except Exception as error:  # Google's libraries share no base class.
            if "cloud-tpu-client" in str(error):
                raise UsageError(
                    "Finding a TPU by name needs Google's API client. Install the extra "
                    "cloud-tpu, or give --tpu=grpc://HOST:PORT or --tpu=local."
                ) from error
            cause = str(error).rpartition("Exception: ")[2]
            if self._requested.is_made_by_service or self._ports or isinstance(error, RuntimeError):
                raise _NotYet(f"looking it up failed ({cause})") from error
            raise UsageError(
                f"Cannot find the TPU {self._requested.address}: {cause}. Check --tpu, --tpu-zone, "
                "--gcp-project and your credentials."
            ) from error

    def _gone_error(self, state: str) -> Lost:
        return Lost(
            f"The TPU {self._requested.address} is {state}. Create or start it again, and the same "
            "command resumes."
        )


class _NotYet(Exception):
    """The TPU is not ready, and may become so. The message says why."""


def _why_no_session(cluster: Any, seconds: float) -> str | None:
    """Says why no session can be opened, or returns None if one can.

    An open port need not be a TensorFlow server.
    """
    config = tf.compat.v1.ConfigProto(
        cluster_def=cluster.as_cluster_def(), operation_timeout_in_ms=round(1000 * seconds)
    )
    master = f"grpc://{cluster.task_address('worker', 0)}"

    def list_devices() -> None:
        with tf.Graph().as_default(), tf.compat.v1.Session(master, config=config) as session:
            session.list_devices()

    try:
        _call_with_timeout(seconds + 1, list_devices)
    except TimeoutError:
        return f"{master} does not answer as a TensorFlow server"
    except tf.errors.OpError as error:
        return f"{master} does not answer as a TensorFlow server ({gist(error.message)})"
    return None


def _call_with_timeout(seconds: float, ask: Callable[[], _Answer]) -> _Answer:
    """Returns what `ask` does, or raises TimeoutError.

    Google's clients set no timeouts. The thread is a daemon, as an executor's would hold up the
    exit.
    """
    answer: concurrent.futures.Future[_Answer] = concurrent.futures.Future()

    def run() -> None:
        try:
            answer.set_result(ask())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    if not concurrent.futures.wait([answer], seconds).done:
        raise TimeoutError(f"no answer within {seconds:.0f} s")
    return answer.result()
