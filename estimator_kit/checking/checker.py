"""Checks a workload's graphs, and compiles them for each TPU type that was asked for."""

import functools
from collections.abc import Callable

from estimator_kit.checking import memory_fit
from estimator_kit.checking.examination import Examined, examine
from estimator_kit.checking.report import Finding, Report
from estimator_kit.checking.request import CheckRequest
from estimator_kit.checking.rules import paths
from estimator_kit.checking.workload import Cores, Workload
from estimator_kit.tpu.xla import compiler, requirements, worker
from estimator_kit.tpu.xla.tpu_types import TpuType


def check(
    workload: Workload, request: CheckRequest, report: Report, say: Callable[[str], object]
) -> None:
    """Adds all findings to `report`, and calls `say` with each line of progress."""

    @functools.cache
    def steps_for(cores: Cores) -> dict[str, Examined]:
        say(f"Building the graphs for {cores.count} {'core' if cores.count == 1 else 'cores'}")
        steps = {graph: examine(workload, graph, cores, report) for graph in request.graphs}
        return {graph: step for graph, step in steps.items() if step}

    blueprint = workload.blueprint(workload.cores)
    config, per_replica = blueprint.config, blueprint.cores_per_replica
    if request.tpus and per_replica > 1:
        report.skip("Partitioning. Memory is for a replica on one core, as pjrt:// runs it.")
    if workload.remote_tpu:
        report.add(paths.find_in_model_dir(config.model_dir, workload.remote_tpu))
    if not request.tpus:
        steps_for(workload.cores)
        report.skip("The TPU's compiler, and so memory. Add a --tpu-type, such as v5e-8.")
    for tpu in request.tpus:
        cores = Cores(1) if workload.is_on_one_core else Cores(tpu.cores, tpu.hosts)
        shards = config.tpu_config.num_shards
        if shards not in (None, 1, tpu.cores // per_replica):
            problem = f"num_shards is {shards}, but {tpu.name} has {tpu.cores} cores."
            report.add([Finding("setup", problem, "Leave it unset.", severity="warning")])
        steps = steps_for(cores)
        if missing := requirements.missing(with_libtpu=True):
            search = " and the search for a batch size" if request.find_batch_size else ""
            report.skip(f"The TPU's compiler, and so memory{search}. {missing}")
        elif steps:
            _compile(workload, request, tpu, cores, steps, report, say)


def _compile(
    workload: Workload,
    request: CheckRequest,
    tpu: TpuType,
    cores: Cores,
    steps: dict[str, Examined],
    report: Report,
    say: Callable[[str], object],
) -> None:
    """Compiles the steps for one TPU type, and searches for the largest batch if asked to."""
    say(f"Compiling for {tpu.name}")
    try:
        with compiler.started(tpu) as started:
            verdicts = memory_fit.compile_all(started, tpu, steps, report)
            if request.find_batch_size:
                if "train" not in steps:
                    raise memory_fit.SearchFailed("There is no train step that can be compiled.")
                report.largest_batches[tpu.name] = memory_fit.largest_batch(
                    started, workload, cores, steps["train"], verdicts["train"], say
                )
    except compiler.CompilerFailed as error:
        fix = "Run: pip install 'estimator-kit[xla]', for a JAX and a libtpu that belong together."
        if worker.LOCK in str(error):
            fix = "Wait for that user's process to end. If it has, have the file deleted."
        report.add([Finding("compiler", f"The compiler for {tpu.name} failed. {error}", fix)])
    except memory_fit.SearchFailed as error:
        report.add([Finding("batch-search", f"No largest batch for {tpu.name}. {error}", "")])
