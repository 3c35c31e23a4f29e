"""How the first host of a `pjrt://` pod tells the others what to run, and how they obey.

They restore and save nothing. Their weights come from the first host, through the devices.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.compat.driver.program import Program
from estimator_kit.tpu.pod import joining
from estimator_kit.training.session.stepper import Stepper

_TOPIC = "orders"


def give(*order: Any) -> None:
    """Sends an order to the other hosts. It does nothing except on the first host of a pod."""
    pod = joining.current()
    if pod and pod.rank == 0 and not pod.runs_one_script:
        pod.share(order, _TOPIC)


def take() -> list[Any]:
    """Waits for the first host's next order, and returns its name followed by its arguments."""
    pod = joining.current()
    assert pod
    return pod.share(None, _TOPIC)


def train(program: Program, otherwise: Callable[[list[Any]], None]) -> None:
    """Takes steps as ordered. `otherwise` gets every order that is not about training."""

    def wait_for(name: str) -> list[Any]:
        while (order := take())[0] != name:
            otherwise(order)
        return order

    wait_for("open")
    stepper = Stepper(program)
    with stepper.opened(None, [_StartAt(lambda: wait_for("start")[1])], []) as session:
        while (order := take()) != ["close"]:
            if order[0] == "steps":
                assert program.loop_length is not None
                program.loop_length.load(order[1], session)
                stepper.train([])
            else:
                program.wait_for_host_calls(session)
                otherwise(order)


class Opening(tf.compat.v1.train.SessionRunHook):
    """Has the other hosts open their sessions with the first, and tells them where to start."""

    @override
    def begin(self) -> None:
        give("open")

    @override
    def after_create_session(self, session: Any, coord: Any) -> None:
        if joining.current():
            give("start", int(session.run(tf.compat.v1.train.get_global_step(session.graph))))


class _StartAt(tf.compat.v1.train.SessionRunHook):
    """Sets the global step, before the input starts and takes its place in the data from that."""

    def __init__(self, step: Callable[[], int]) -> None:
        self._step = step

    @override
    def after_create_session(self, session: Any, coord: Any) -> None:
        tf.compat.v1.train.get_global_step(session.graph).load(self._step(), session)
