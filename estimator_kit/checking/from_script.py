"""Finds what a script is about to run, at its first call of a TPUEstimator."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NoReturn

from estimator_kit.checking.report import Finding, Report
from estimator_kit.checking.workload import USUAL_CORES, Cores, Workload
from estimator_kit.compat.check import estimator_capture, source_lines
from estimator_kit.compat.check.estimator_capture import Blueprint, Call
from estimator_kit.devices import remote, tpu_address


@contextlib.contextmanager
def intercepted(
    report: Report,
    tpu: str | None,
    check: Callable[[Workload], NoReturn],
    refuse: Callable[[str], NoReturn],
) -> Iterator[None]:
    """Stops a script that runs within the block at its first call of an Estimator.

    A TPUEstimator's call goes to `check`, and any other to `refuse` with the reason. `tpu`, if
    given, replaces any TPU that the script names.
    """
    asked: list[str] = []

    def stand_in(address: str) -> str:
        asked.append(address)
        return (Cores.at(tpu or address) or Cores(USUAL_CORES)).address

    def on_tpu_call(blueprint: Blueprint, calls: list[Call]) -> NoReturn:
        report.call_site = source_lines.origin_of_call()
        master = [] if blueprint.config.cluster else [blueprint.config.master]
        addresses = [tpu] if tpu else [each for each in (*master, *asked) if each]
        check(_workload(blueprint, calls, addresses, report))

    def on_other_call(call: str) -> NoReturn:
        refuse(
            f"The script calls {call} first, and only a TPUEstimator's train, evaluate and predict "
            "can be checked. Give it the flags that it takes for a TPU."
        )

    with (
        estimator_capture.tpus_diverted(stand_in),
        estimator_capture.calls_diverted(on_tpu_call, on_other_call),
    ):
        yield


def _workload(
    blueprint: Blueprint, calls: list[Call], addresses: list[str], report: Report
) -> Workload:
    """Describes the script's call. `addresses` are the TPUs that it has named."""
    if not blueprint.use_tpu:
        problem = "The TPUEstimator has use_tpu=False, so the model_fn may take its path for a CPU."
        fix = "Give the script the flags that it takes for a TPU. No TPU is contacted."
        report.add([Finding("setup", problem, fix, severity="warning")])
    tpus = (tpu_address.RequestedTpu(x, "The script's TPU", None, None, False) for x in addresses)
    settings = blueprint.config.tpu_config
    is_on_one_core = settings.num_shards == 1 and not settings.num_cores_per_replica
    return Workload(
        blueprint=lambda _: blueprint,
        calls={call.mode: call for call in calls},
        cores=Cores(1) if is_on_one_core else _cores(blueprint, addresses, report),
        is_on_one_core=is_on_one_core,
        remote_tpu=next((each.address for each in tpus if remote.is_remote(each)), None),
        model_fn_origin=source_lines.origin_of_function(blueprint.model_fn),
        is_from_flags=False,
    )


def _cores(blueprint: Blueprint, addresses: list[str], report: Report) -> Cores:
    """Returns the cores that `num_shards` or the first address gives, and reports a conflict."""
    shards = blueprint.config.tpu_config.num_shards
    stated = Cores.at(addresses[0]) if addresses else None
    if not shards:
        return stated or Cores(max(USUAL_CORES, blueprint.cores_per_replica))
    needed = shards * blueprint.cores_per_replica
    if not stated or stated.count == needed:
        return stated or Cores(needed)
    problem = f"num_shards={shards} takes {needed} cores, but {addresses[0]} has {stated.count}."
    report.add([Finding("setup", problem, "Leave it unset, or change the address.")])
    return Cores(needed)
