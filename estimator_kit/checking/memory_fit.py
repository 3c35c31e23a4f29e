"""Asks the TPU's compiler whether steps fit, and for the largest batch that does."""

from collections.abc import Callable, Mapping

from estimator_kit.checking.building import Build
from estimator_kit.checking.examination import Examined
from estimator_kit.checking.report import Compilation, Finding, LargestBatch, Report
from estimator_kit.checking.rules import ops
from estimator_kit.checking.workload import Cores, Workload
from estimator_kit.tpu.xla.compiler import Compiler, Verdict
from estimator_kit.tpu.xla.computation import Computation
from estimator_kit.tpu.xla.tpu_types import TpuType

_MOST_UNITS = 1 << 14


class SearchFailed(Exception):
    """Something other than memory stands in the way."""


def compile_all(
    compiler: Compiler, tpu: TpuType, steps: Mapping[str, Examined], report: Report
) -> dict[str, Verdict]:
    verdicts = {}
    for graph, (batch_size, computation) in steps.items():
        verdict = verdicts[graph] = compiler.compile(computation)
        failure = "out of memory" if verdict.is_out_of_memory else "refused"
        report.compilations.append(
            Compilation(
                tpu_type=tpu.name,
                graph=graph,
                batch_size=batch_size,
                verdict=failure if verdict.refusal else "fits",
                hbm_bytes=verdict.hbm_bytes,
                hbm_limit_bytes=tpu.hbm_bytes,
                flops_per_step=verdict.flops and verdict.flops * computation.replicas,
                compile_seconds=round(verdict.seconds, 2),
            )
        )
        if verdict.is_out_of_memory:
            fix = "Lower the batch, as --find-batch-size suggests, or take a TPU with more memory."
            report.add([Finding("memory", f"On {tpu.name}: {verdict.refusal}", fix)], graph)
        elif verdict.refusal:
            fix = "Replace what the compiler names, or try another type of TPU."
            report.add([Finding("compiler", f"On {tpu.name}: {verdict.refusal}", fix)], graph)
    return verdicts


def largest_batch(
    compiler: Compiler,
    workload: Workload,
    cores: Cores,
    given: Examined,
    verdict: Verdict,
    say: Callable[[str], object],
) -> LargestBatch:
    """Starts from the batch that has been compiled already."""
    blueprint = workload.blueprint(cores)
    replicas = 1 if blueprint.reads_one_core else cores.count // blueprint.cores_per_replica
    unit = workload.microbatches * replicas

    def fits(units: int) -> bool:
        size = units * unit
        found = verdict if size == given.batch_size else compiler.compile(lowered(size))
        if found.refusal and not found.is_out_of_memory:
            raise SearchFailed(f"At {size:,}, the compiler refuses: {found.refusal}")
        say(f"A batch of {size:,} {'does not fit' if found.refusal else 'fits'}")
        return not found.refusal

    def lowered(size: int) -> Computation:
        build = Build(workload, workload.calls["train"], "train", cores, size)
        if build.error:
            raise SearchFailed(f"At {size:,}, the graph does not build. {build.failure}")
        if (computation := ops.lower(build).computation) is None:
            raise SearchFailed(f"At {size:,}, the step cannot be lowered.")
        if computation.batch == given.computation.batch:
            raise SearchFailed("The input_fn does not batch by params['batch_size'].")
        return computation

    units = largest(fits, max(1, given.batch_size // unit), _MOST_UNITS)
    return LargestBatch(units * unit, is_lower_bound=units >= _MOST_UNITS)


def largest(fits: Callable[[int], bool], first: int, most: int) -> int:
    """Returns a number that fits and whose successor does not, or else 0 or at least `most`."""
    fitting, tried = 0, first
    while fits(tried):
        if tried >= most:
            return tried
        fitting, tried = tried, min(4 * tried, most)
    too_large = tried
    while too_large - fitting > 1:
        middle = (fitting + too_large) // 2
        fitting, too_large = (middle, too_large) if fits(middle) else (fitting, middle)
    return fitting
