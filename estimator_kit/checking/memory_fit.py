"""Asks a TPU's or a GPU's compiler whether steps fit, and for the largest batch that does."""

from collections.abc import Callable, Mapping

from estimator_kit.checking.building import Build
from estimator_kit.checking.examination import Examined
from estimator_kit.checking.report import Compilation, Finding, LargestBatch, Report
from estimator_kit.checking.rules import ops
from estimator_kit.checking.workload import Cores, Workload
from estimator_kit.tpu.xla.compiler import Compiler, Hardware, Verdict
from estimator_kit.tpu.xla.computation import Computation
from estimator_kit.tpu.xla.gpu_types import FRACTION_VARIABLE

_MOST_UNITS = 1 << 14
_FOR_MORE_MEMORY = {
    "tpu": "take a TPU with more memory",
    "gpu": f"take a GPU with more memory, or give JAX more of it with {FRACTION_VARIABLE}=0.9",
}


class SearchFailed(Exception):
    """Raised when the search for the largest batch meets a fault other than a lack of memory."""


def compile_all(
    compiler: Compiler, hardware: Hardware, steps: Mapping[str, Examined], report: Report
) -> dict[str, Verdict]:
    """Compiles each step, adds the result to `report`, and returns the verdicts by graph."""
    verdicts = {}
    for graph, (batch_size, computation) in steps.items():
        verdict = compiler.compile(computation)
        verdicts[graph] = verdict
        flops = None if verdict.flops is None else verdict.flops * computation.replicas
        failure = "out of memory" if verdict.is_out_of_memory else "refused"
        report.compilations.append(
            Compilation(
                tpu_type=hardware.name,
                platform=hardware.platform,
                graph=graph,
                batch_size=batch_size,
                verdict=failure if verdict.refusal else "fits",
                hbm_bytes=verdict.hbm_bytes,
                hbm_limit_bytes=hardware.hbm_bytes,
                flops_per_step=flops,
                compile_seconds=round(verdict.seconds, 2),
            )
        )
        if verdict.is_out_of_memory:
            more = _FOR_MORE_MEMORY[hardware.platform]
            fix = f"Lower the batch, as --find-batch-size suggests, or {more}."
            report.add([Finding("memory", f"On {hardware.name}: {verdict.refusal}", fix)], graph)
        elif verdict.refusal:
            fix = "Replace what the compiler names, or try another type."
            report.add([Finding("compiler", f"On {hardware.name}: {verdict.refusal}", fix)], graph)
    return verdicts


def largest_batch(
    compiler: Compiler,
    platform: str,
    workload: Workload,
    cores: Cores,
    given: Examined,
    verdict: Verdict,
    say: Callable[[str], object],
) -> LargestBatch:
    """Searches for the largest training batch that fits, by compiling other sizes.

    It starts from `given`, whose `verdict` is known, and tries only multiples of a unit: one
    example for each microbatch of each replica.
    """
    blueprint = workload.blueprint(cores)
    replicas = 1 if blueprint.has_broadcast_input else cores.count // blueprint.cores_per_replica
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
        if (computation := ops.lower(build, platform).computation) is None:
            raise SearchFailed(f"At {size:,}, the step cannot be lowered.")
        if computation.batch == given.computation.batch:
            raise SearchFailed("The input_fn does not batch by params['batch_size'].")
        return computation

    units = largest(fits, max(1, given.batch_size // unit), _MOST_UNITS)
    return LargestBatch(units * unit, is_lower_bound=units >= _MOST_UNITS)


def largest(fits: Callable[[int], bool], first: int, most: int) -> int:
    """Returns the largest number that fits. It quadruples `first` until that fails, then bisects.

    The result is 0 if nothing fits. The search ends early at a number of `most` or more that fits.
    """
    fitting, tried = 0, first
    while fits(tried):
        if tried >= most:
            return tried
        fitting, tried = tried, min(4 * tried, most)
    too_large = tried
    while too_large - fitting > 1:
        middle = (fitting + too_large) // 2
        if fits(middle):
            fitting = middle
        else:
            too_large = middle
    return fitting
