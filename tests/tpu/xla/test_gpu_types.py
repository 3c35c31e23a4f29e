import pytest

from estimator_kit import UsageError
from estimator_kit.tpu.xla.gpu_types import GpuType


@pytest.mark.parametrize(
    ("text", "name", "gpus", "hosts", "data_sheet_gb"),
    [
        ("t4", "t4-1", 1, 1, 16),
        ("nvidia-tesla-t4-4", "t4-4", 4, 1, 16),
        (" L4-3 ", "l4-3", 3, 1, 24),
        ("a100-8", "a100-8", 8, 1, 40),
        ("a100-80gb", "a100-80gb-1", 1, 1, 80),
        ("A100-80GB-16", "a100-80gb-16", 16, 2, 80),
        ("h100-64", "h100-64", 64, 8, 80),
        ("h200-8", "h200-8", 8, 1, 141),
    ],
)
def test_a_name_gives_the_gpus_hosts_and_memory(text, name, gpus, hosts, data_sheet_gb):
    found = GpuType.parse(text)
    assert (found.name, found.cores, found.hosts) == (name, gpus, hosts)
    assert 0.9 * data_sheet_gb < found.hbm_bytes / 2**30 < data_sheet_gb
    assert GpuType.parse(found.name) == found


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not a GPU type"),
        ("v3-8", "not a GPU type"),
        ("a100-20gb-8", "not a GPU type"),
        ("a100-80", "memory or the number"),
        ("h100-80", "memory or the number"),
        ("h100-0", "1 to 8 GPUs"),
        ("h100-12", "multiple of 8"),
        ("h100-4096", "up to 2048"),
    ],
)
def test_other_names_are_refused(text, words):
    with pytest.raises(UsageError, match=words):
        GpuType.parse(text)


@pytest.mark.parametrize("variable", ["XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"])
def test_a_program_can_use_what_jax_would_take(monkeypatch, variable):
    gpu = GpuType.parse("l4")
    assert gpu.usable_bytes == pytest.approx(0.75 * gpu.hbm_bytes)
    monkeypatch.setenv(variable, ".9")
    assert gpu.usable_bytes == pytest.approx(0.9 * gpu.hbm_bytes)
