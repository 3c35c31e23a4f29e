"""`check --gpu-type`, with XLA's real GPU compiler and no GPU."""

import pytest

from estimator_kit import check
from estimator_kit.compat import versions
from tests import support
from tests.checking.support import own, report_of, rules_in

MLP = ["--model=mlp", "--optimizer=sgd", "--graphs=train"]


@support.needs_gpu_compiler
def test_each_model_of_gpu_compiles_with_plausible_memory(capsys):
    types = ["t4-1", "l4-1", "a100-80gb-8", "h100-16"]
    report = report_of(capsys, *MLP, "--train-batch-size=256", f"--gpu-type={','.join(types)}")
    rows = report["compilations"]
    assert [(x["tpu_type"], x["platform"], x["verdict"]) for x in rows] == [
        (name, "gpu", "fits") for name in types
    ]
    weights = 4 * (784 * 128 + 128 * 64 + 64 * 10)
    assert all(weights < row["hbm_bytes"] < 100 * 2**20 for row in rows)
    assert any("cuDNN's workspace" in note for note in report["skipped"])


@support.needs_gpu_compiler
def test_a_large_model_fits_one_type_and_not_another(capsys):
    assert check.in_this_process([*own("wide"), "--graphs=train", "--gpu-type=l4-1,h200-1"]) == 1
    lines = capsys.readouterr().out.splitlines()
    small, large = (next(x for x in lines if x.startswith(name)) for name in ("l4-1", "h200-1"))
    assert (small.endswith("out of memory"), large.endswith("fits")) == (True, True)
    assert 19.3e9 < float(large.split()[3]) * 2**30 < 3 * 19.3e9
    assert any("XLA_CLIENT_MEM_FRACTION" in line for line in lines)


@pytest.mark.exhaustive
@support.needs_gpu_compiler
@pytest.mark.large
def test_the_batch_that_is_found_fits_and_the_next_does_not(capsys, monkeypatch):
    monkeypatch.setenv("XLA_CLIENT_MEM_FRACTION", "0.001")
    flags = ["--model=fashion_cnn", "--graphs=train", "--gpu-type=t4-4", "--microbatches=2"]
    found = report_of(capsys, *flags, "--train-batch-size=200", "--find-batch-size")
    largest = found["largest_batches"]["t4-4"]
    assert not largest["is_lower_bound"]
    assert report_of(capsys, *flags, f"--train-batch-size={largest['size']}")["ready"]
    over = report_of(capsys, *flags, f"--train-batch-size={largest['size'] + 8}")
    assert rules_in(over) == ["memory"]
    assert over["compilations"][0]["hbm_bytes"] == pytest.approx(0.001 * 14.56 * 2**30, rel=0.2)


@support.needs_pjrt
def test_a_plugin_of_another_release_is_no_compiler(capsys, monkeypatch):
    monkeypatch.setattr(versions, "installed", lambda name: "0.9.0" if "cuda" in name else "0.10.2")
    report = report_of(capsys, *own(), "--graphs=train", "--gpu-type=h100-8")
    assert (report["lowered"], report["compilations"]) == (["train"], [])
    assert "estimator-kit[gpu-compiler]" in report["skipped"][-1]


@support.needs_pjrt
def test_without_libtpu_it_finds_what_jax_cannot_lower_for_a_tpu(capsys, monkeypatch):
    from estimator_kit.tpu.xla import marker_functions

    flags = [*own("matrix_from_the_host"), "--graphs=train"]
    assert report_of(capsys, *flags)["findings"] == []
    monkeypatch.setattr(marker_functions, "_in_transit", lambda array: array)
    (finding,) = report_of(capsys, *flags)["findings"]
    assert "JAX cannot lower the step" in finding["problem"]


@support.needs_gpu_compiler
def test_the_idle_plugin_says_nothing_to_a_user_of_jax():
    code = "import estimator_kit as ek; ek.install(); print('|', file=__import__('sys').stderr)"
    code += "; import jax.numpy as jnp; print(jnp.ones(2).sum())"
    done = support.python("-c", code, JAX_PLATFORMS="")
    assert done.stdout == "2.0\n"
    assert "CUDA" not in done.stderr.partition("|")[2].upper()
