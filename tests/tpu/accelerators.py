"""Lowers steps for a TPU, and compiles them for H100s that are only described. Runs nothing."""

import contextlib
from unittest import mock

from estimator_kit.compat.tpu import accelerators
from estimator_kit.tpu.xla import compiler, lowering, parts
from estimator_kit.tpu.xla.gpu_types import GpuType
from tests import support


def computation_for(platform, graph):
    lowered = lowering.lower(parts.split_graph(graph).step(), platform)
    assert lowered.computation, lowered.refusals
    return lowered.computation


def text_for_a_tpu(graph):
    from estimator_kit.tpu.xla import loop

    step = computation_for("tpu", graph)
    return loop.DeviceLoop(step, accelerators.new_cpu_devices(step.replicas)).lower("tpu").as_text()


@contextlib.contextmanager
def graphs_that_pjrt_compiles():
    """Yields a list, which gains the graph of each step that compiles within the block."""
    graphs = []
    if not support.HAS_PJRT:
        yield graphs
        return
    from estimator_kit.tpu.pjrt.executor import PjrtExecutor

    def compile_and_note(executor, *arguments):
        compiled = real(executor, *arguments)
        if executor._graph not in graphs:  # noqa: SLF001
            graphs.append(executor._graph)  # noqa: SLF001
        return compiled

    real = PjrtExecutor._compile  # noqa: SLF001
    with mock.patch.object(PjrtExecutor, "_compile", compile_and_note):
        yield graphs


class Absent(contextlib.ExitStack):
    """Keeps one compiler for all tests, and spares it the programs that it has seen."""

    def __init__(self):
        super().__init__()
        self._seen, self._compiler = set(), None

    def check(self, graph):
        text = text_for_a_tpu(graph)
        if support.NO_GPU_COMPILER or hash(text) in self._seen:
            return
        self._seen.add(hash(text))
        if self._compiler is None:
            self._compiler = self.enter_context(compiler.started(GpuType.parse("h100-16")))
        try:
            assert self._compiler.compile(computation_for("gpu", graph)).refusal is None
        except compiler.CompilerFailed:
            self._compiler = None  # The next test gets another.
            raise
