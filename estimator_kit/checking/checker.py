"""Checks a workload's graphs, and compiles them for each type of TPU or GPU that was asked for."""

import functools
from collections.abc import Callable

from estimator_kit.checking import memory_fit
from estimator_kit.checking.examination import Examined, examine
from estimator_kit.checking.report import Finding, Report
from estimator_kit.checking.request import CheckRequest
from estimator_kit.checking.rules import paths
from estimator_kit.checking.workload import Cores, Workload
from estimator_kit.tpu.xla import compiler, requirements, worker
from estimator_kit.tpu.xla.compiler import Hardware

_LEFT_OUT_ON_A_GPU = (
    "Autotuning, which needs the GPU. So the memory figure leaves out cuDNN's workspace, and also "
    "NCCL's buffers and CUDA's own."
)


def check(
    workload: Workload, request: CheckRequest, report: Report, say: Callable[[str], object]
) -> None:
    """Adds all findings to `report`, and calls `say` with each line of progress."""

    @functools.cache
    def steps_for(cores: Cores, platform: str) -> dict[str, Examined]:
        say(f"Building the graphs for {cores.count} {'core' if cores.count == 1 else 'cores'}")
        steps = {
            graph: examine(workload, graph, cores, platform, report) for graph in request.graphs
        }
        return {graph: step for graph, step in steps.items() if step}

    blueprint = workload.blueprint(workload.cores)
    config, per_replica = blueprint.config, blueprint.cores_per_replica
    if request.hardware and per_replica > 1:
        report.skip("Partitioning. Memory is for a replica on one core, as pjrt:// runs it.")
    if workload.remote_tpu:
        report.add(paths.find_in_model_dir(config.model_dir, workload.remote_tpu))
    if not request.hardware:
        steps_for(workload.cores, "tpu")
        report.skip(
            "The compiler, and so memory. Add --tpu-type=v5e-8, --gpu-type=h100-8 or the like."
        )
    for hardware in request.hardware:
        cores = Cores(1) if workload.is_on_one_core else Cores(hardware.cores, hardware.hosts)
        shards = config.tpu_config.num_shards
        if shards not in (None, 1, hardware.cores // per_replica):
            problem = f"num_shards is {shards}, but {hardware.name} has {hardware.cores} cores."
            report.add([Finding("setup", problem, "Leave it unset.", severity="warning")])
        steps = steps_for(cores, hardware.platform)
        if missing := requirements.missing(hardware.platform):
            search = " and the search for a batch size" if request.find_batch_size else ""
            report.skip(
                f"The {hardware.platform.upper()}'s compiler, and so memory{search}. {missing}"
            )
        elif steps:
            _compile(workload, request, hardware, cores, steps, report, say)


def _compile(
    workload: Workload,
    request: CheckRequest,
    hardware: Hardware,
    cores: Cores,
    steps: dict[str, Examined],
    report: Report,
    say: Callable[[str], object],
) -> None:
    """Compiles the steps for one type, and searches for the largest batch if asked to."""
    say(f"Compiling for {hardware.name}")
    if hardware.platform == "gpu":
        report.skip(_LEFT_OUT_ON_A_GPU)
    try:
        with compiler.started(hardware) as started:
            verdicts = memory_fit.compile_all(started, hardware, steps, report)
            if request.find_batch_size:
                if "train" not in steps:
                    raise memory_fit.SearchFailed("There is no train step that can be compiled.")
                report.largest_batches[hardware.name] = memory_fit.largest_batch(
                    started,
                    hardware.platform,
                    workload,
                    cores,
                    steps["train"],
                    verdicts["train"],
                    say,
                )
    except compiler.CompilerFailed as error:
        fix = f"{requirements.advice(hardware.platform)}, for a JAX and a compiler that match."
        if worker.LOCK in str(error):
            fix = "Wait for that user's process to end. If it has, have the file deleted."
        report.add([Finding("compiler", f"The compiler for {hardware.name} failed. {error}", fix)])
    except memory_fit.SearchFailed as error:
        report.add([Finding("batch-search", f"No largest batch for {hardware.name}. {error}", "")])
