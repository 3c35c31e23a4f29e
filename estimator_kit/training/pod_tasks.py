"""What each host of a `pjrt://` pod does in a run. The first does all that a lone one would."""

import dataclasses
import functools
from typing import Any, NoReturn

from estimator_kit.compat.tpu import addresses
from estimator_kit.config.options import Options
from estimator_kit.console import say
from estimator_kit.contract.built import BuiltInputFn
from estimator_kit.contract.errors import PeerFailed, UsageError
from estimator_kit.contract.wording import gist
from estimator_kit.devices import tpu_address
from estimator_kit.distribution.layout import Layout
from estimator_kit.filesystem import files
from estimator_kit.job import model_dir, same_data
from estimator_kit.job.job import Assemble, Job
from estimator_kit.tpu.pjrt.backend import PjrtDevices
from estimator_kit.tpu.pod.pod import Pod
from estimator_kit.training import modes
from estimator_kit.training.result import Result
from estimator_kit.training.session import orders
from estimator_kit.training.setup import Setup


def joined(options: Options) -> Pod | None:
    """Joins the pod and returns it, or returns None if this run has only one host.

    It waits for the other hosts.
    """
    if not options.use_tpu or options.mode == "export" or options.debug:
        return None
    requested = tpu_address.requested_tpu(options)
    backend = addresses.backend_for(requested.address) if requested else None
    if not isinstance(backend, PjrtDevices) or options.strategy not in (None, "none"):
        return None
    return backend.join(options.peer_timeout, options.stall_timeout)


def run(pod: Pod, options: Options, assemble: Assemble) -> Result:
    """Leads the run on the first host, and follows its orders on the others."""
    say(f"This is {pod.names[pod.rank]}, one of {pod.count} hosts")
    pod.runs_one_script = False
    try:
        return _follow(pod, options, assemble) if pod.rank else _lead(pod, options, assemble)
    finally:
        pod.runs_one_script, pod.compares_inputs = True, False


def _lead(pod: Pod, options: Options, assemble: Assemble) -> Result:
    """Runs the job as a single machine would, and tells the other hosts how it ended."""
    stored = model_dir.fitted_state_file(options.model_dir)
    fitted_state = (files.read(stored) or b"").decode() if stored else None
    orders.give("encode", fitted_state)
    try:
        job = assemble(options)
        orders.give("compare")
        _compare_data(pod, job)
        outcome = modes.run(job, Layout(), None)
    except (UsageError, FloatingPointError, OSError) as error:
        if not isinstance(error, ConnectionError | TimeoutError):  # A restart would not help.
            orders.give("failed", gist(str(error)))
        raise
    orders.give("done", dataclasses.asdict(outcome))
    return outcome


def _follow(pod: Pod, options: Options, assemble: Assemble) -> Result:
    """Builds the same job, with the first host's encoding of the data, and carries out orders."""
    with pod.deferring_sigterm(), model_dir.with_fitted_state(orders.take()[1]):
        job = assemble(options)
        if (order := orders.take()) != ["compare"]:
            _refuse(order)
        _compare_data(pod, job)
        setup = Setup(job, Layout())
        while (order := orders.take())[0] != "done":
            _carry_out(setup, order)
    return Result(**order[1])


def _compare_data(pod: Pod, job: Job) -> None:
    """Raises the same UsageError on every host if their data differs.

    A user's own input_fn shows its data only in a graph, so it is compared when that is built.
    """
    inputs = filter(None, (job.train_input_fn, job.eval_input_fn))
    pod.compares_inputs = not all(isinstance(each, BuiltInputFn) for each in inputs)
    descriptions = pod.gather(same_data.describe_data(job), "data")
    same_data.check_same_data(dict(zip(pod.names, descriptions, strict=True)))


def _carry_out(setup: Setup, order: list[Any]) -> None:
    match order:
        case ["train", fitted_state]:
            train_fn = setup.train_fn_like(lambda: fitted_state)
            otherwise = functools.partial(_carry_out, setup)
            setup.train(train_fn, lambda program: orders.train(program, otherwise))
        case ["evaluate", split, beside_training] if setup.evaluator:
            setup.evaluator.take_part(split, beside_training)
        case _:
            _refuse(order)


def _refuse(order: list[Any]) -> NoReturn:
    """Raises the error for an order that was not expected."""
    if order[0] == "failed":
        raise PeerFailed(f"The first host has failed: {order[1]}")
    raise UsageError(f"The first host orders {order[0]!r}. Give every host the same flags.")
