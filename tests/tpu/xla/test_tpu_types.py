"""The names that `--tpu-type` takes, and the hardware that each stands for."""

import pytest

from estimator_kit import UsageError
from estimator_kit.tpu.xla.tpu_types import TpuType


@pytest.mark.parametrize(
    ("name", "topology", "cores", "hosts", "gib"),
    [
        ("v2-8", "v2:2x2", 8, 1, 8),
        ("v3-32", "v3:4x4", 32, 4, 16),
        ("v4-8", "v4:2x2x1", 4, 1, 32),
        ("V5litepod-8", "v5e:2x4", 8, 1, 16),
        ("v5p-16", "v5p:2x2x2", 8, 2, 95),
        ("v6e-8", "v6e:2x4", 8, 1, 32),
        ("tpu7x-8", "tpu7x:2x2x1", 8, 1, 96),
    ],
)
def test_types(name, topology, cores, hosts, gib):
    tpu = TpuType.parse(name)
    assert (tpu.topology, tpu.cores, tpu.hosts, tpu.hbm_bytes >> 30) == (
        topology,
        cores,
        hosts,
        gib,
    )


@pytest.mark.parametrize("name", ["v3", "v9-8", "v3-12", "v5e-0", "v5e-512", "v2-1024", ""])
def test_other_types_are_refused(name):
    with pytest.raises(UsageError, match=r"not a TPU type|There is no"):
        TpuType.parse(name)
