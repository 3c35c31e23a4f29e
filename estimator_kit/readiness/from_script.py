"""Finds what a script is about to run, at its first call of a TPUEstimator."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NoReturn

from estimator_kit.compat.check import estimator_capture, source_lines
from estimator_kit.compat.check.estimator_capture import Blueprint, Call
from estimator_kit.devices import remote, tpu_address
from estimator_kit.readiness.report import Finding, Report
from estimator_kit.readiness.workload import Cores, Workload

_USUAL_CORES = 8


@contextlib.contextmanager
def intercepted(
    report: Report, check: Callable[[Workload], NoReturn], refuse: Callable[[str], NoReturn]
) -> Iterator[None]:
    def instead(blueprint: Blueprint, calls: list[Call]) -> NoReturn:
        check(_subject(blueprint, calls, addresses, report))

    def otherwise(call: str) -> NoReturn:
        refuse(
            f"The script calls {call} first, and only a TPUEstimator's train, evaluate and predict "
            "can be checked. Give it the flags that it takes for a TPU."
        )

    with (
        estimator_capture.resolvers_diverted(Cores(_USUAL_CORES).address) as addresses,
        estimator_capture.calls_diverted(instead, otherwise),
    ):
        yield


def _subject(
    blueprint: Blueprint, calls: list[Call], addresses: list[str], report: Report
) -> Workload:
    if not blueprint.use_tpu:
        problem = "The TPUEstimator has use_tpu=False, so the model_fn may take its path for a CPU."
        fix = "Give the script the flags that it takes for a TPU. No TPU is contacted."
        report.add([Finding("setup", problem, fix, severity="warning")])
    named = (x for x in (*addresses, blueprint.config.master) if x)
    tpus = (tpu_address.RequestedTpu(x, "The script's TPU", None, None, False) for x in named)
    shards = blueprint.config.tpu_config.num_shards
    return Workload(
        blueprint=lambda _: blueprint,
        calls={call.mode: call for call in calls},
        cores=Cores(shards or _USUAL_CORES),
        is_on_one_core=shards == 1,
        remote_tpu=next((each.address for each in tpus if remote.is_remote(each)), None),
        model_fn_origin=source_lines.of_function(blueprint.model_fn),
        is_from_flags=False,
    )
