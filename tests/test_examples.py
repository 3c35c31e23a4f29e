"""Runs each config in `examples/` for a step on each device, on a little data."""

import json
import os
import pathlib
import re

import numpy as np
import pytest

from estimator_kit import check, train
from tests import support
from tests.pretrained import tiny_bert, tiny_resnet
from tests.pretrained.support import write_csv

EXAMPLES = pathlib.Path(__file__).parent.parent / "examples"
WITH_DROPOUT = {"bert", "enet", "deepvariant"}
OFFLINE = {
    "bert": ["--pretrained=tiny_bert", "--sequence-length=16"],
    "resnet": ["--pretrained=tiny_resnet", "--image-size=32"],
}
DEEP = ["deepvariant", "enet"]
STOCK_AUC = 0.912  # The best that benchmarks/census_stock.py prints.
SLOW = [*DEEP, "census", "fashion_jax", *OFFLINE]
SERVICE_SPECS = {"vertex_job"}
CONFIGS = sorted({path.stem for path in EXAMPLES.glob("*.yaml")} - SERVICE_SPECS)

pytestmark = [pytest.mark.large, pytest.mark.timeout(900)]
EXHAUSTIVE = [pytest.mark.exhaustive, pytest.mark.timeout(1800)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    (folder / "examples").symlink_to(EXAMPLES)
    images = np.random.default_rng(0).integers(0, 256, (10, 28, 28))
    for prefix in ("train", "t10k"):
        support.write_idx_pair(folder, prefix, images, np.arange(10))
    done = support.python("examples/make_data.py", "--fashion-mnist=.", "--limit=10", cwd=folder)
    assert done.returncode == 0, done.stderr
    rows = (
        f"{20 + x}, job{x % 2}, {x}, school{x % 3}, {x}, a, work{x % 2}, b, c, d, {x}, {x}, {x}, "
        f"e, {('<=50K', '>50K')[x % 2]}.\n"
        for x in range(10)
    )
    (folder / "adult.data").write_text(made_up := "".join(rows))
    (folder / "adult.test").write_text(f"|A comment\n{made_up}")
    done = support.python("examples/make_census.py", "--adult=.", cwd=folder)
    assert done.returncode == 0, done.stderr
    tiny_bert.write(folder / "tiny_bert")
    tiny_resnet.write(folder / "tiny_resnet")
    (folder / "data/reviews").mkdir()
    for split in ("train", "dev"):
        reviews = [("a good film", "positive"), ("a bad film", "negative")] * 2
        write_csv(folder / f"data/reviews/{split}.csv", ["text", "label"], reviews)
    return folder


def config(name):
    return [f"--config=examples/{name}.yaml", *OFFLINE.get(name, [])]


def one_step_flags(name):
    flags = [*config(name), "--max-steps=1", "--seed=0", "--limit=4"]
    return [*flags, "--train-batch-size=4", "--eval-batch-size=4", "--log-every-steps=1"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", DEEP)
def test_a_deep_example_trains_and_evaluates_with_its_dropout(folder, tmp_path, monkeypatch, name):
    monkeypatch.chdir(folder)
    assert train.main([*one_step_flags(name), f"--model-dir={tmp_path}"]) == 0
    metrics = json.loads((tmp_path / "result.json").read_text())["metrics"]
    assert metrics["examples"] == 4
    assert 0 < metrics["loss"] < np.inf
    assert support.checkpoint(tmp_path)["global_step"] == 1


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=EXHAUSTIVE if name in SLOW else []) for name in CONFIGS]
)
def test_an_example_gives_one_result_on_each_device(folder, tmp_path, monkeypatch, name):
    monkeypatch.chdir(folder)
    flags = one_step_flags(name)
    flags += ["--dropout=0"] * (name in WITH_DROPOUT)  # Each core draws its own.
    assert train.main([*flags, f"--model-dir={tmp_path}/cpu"]) == 0
    for address in ["virtual://2", *["pjrt://cpu:2"] * support.HAS_PJRT]:
        runs = tmp_path / "cpu", tmp_path / address.partition(":")[0]
        assert train.main([*flags, f"--model-dir={runs[1]}", "--use-tpu", f"--tpu={address}"]) == 0
        cpu, tpu = (json.loads((run / "result.json").read_text())["metrics"] for run in runs)
        assert cpu["examples"] == tpu["examples"] == 4
        assert cpu["loss"] == pytest.approx(tpu["loss"], rel=1e-2)
        losses = (support.scalars(run, "loss") for run in runs)
        # An untrained InceptionV3 magnifies rounding: a reversed batch moves its features by 0.015.
        np.testing.assert_allclose(*losses, rtol=2e-2 if name == "deepvariant" else 1e-3)
        assert support.checkpoint(runs[0]).keys() == support.checkpoint(runs[1]).keys()


@pytest.mark.exhaustive
@support.needs_pjrt
@pytest.mark.parametrize("name", sorted(set(CONFIGS) - WITH_DROPOUT))
def test_pjrt_stays_with_the_virtual_tpu_for_20_steps(folder, tmp_path, monkeypatch, name):
    monkeypatch.chdir(folder)
    flags = [*config(name), "--max-steps=20", "--seed=0", "--mode=train"]
    # Adam turns the rounding of a gradient near 0 into a whole step.
    flags += ["--optimizer=momentum"] * (name != "template")
    for run, address in (("virtual", "virtual://8"), ("pjrt", "pjrt://cpu:8")):
        assert (
            train.main([*flags, f"--model-dir={tmp_path / run}", "--use-tpu", f"--tpu={address}"])
            == 0
        )
    virtual, pjrt = (support.checkpoint(tmp_path / run) for run in ("virtual", "pjrt"))
    assert virtual.keys() == pjrt.keys()
    # Where rounding tips a ReLU or a max-pool, the sum of gradients jumps, by about 2e-3.
    for weight in (each for each in virtual if not each.endswith("/Momentum")):
        np.testing.assert_allclose(virtual[weight], pjrt[weight], rtol=0, atol=1e-4, err_msg=weight)


@pytest.mark.skipif("ADULT_DIR" not in os.environ, reason="ADULT_DIR names no folder of UCI Adult")
def test_wide_deep_matches_the_canned_estimator_on_the_census(tmp_path, monkeypatch):
    source = os.path.abspath(os.environ["ADULT_DIR"])
    monkeypatch.chdir(tmp_path)
    done = support.python(EXAMPLES / "make_census.py", f"--adult={source}")
    assert done.returncode == 0, done.stderr
    assert train.main([f"--config={EXAMPLES}/census.yaml", "--seed=1"]) == 0
    metrics = json.loads((tmp_path / "runs/census/result.json").read_text())["metrics"]
    assert metrics["auc"] > STOCK_AUC - 0.01


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=EXHAUSTIVE if name in SLOW else ()) for name in CONFIGS]
)
def test_check_finds_nothing_in_an_example(folder, monkeypatch, capsys, name):
    monkeypatch.chdir(folder)
    assert check.in_this_process([*config(name), "--json", "--graphs=train"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["findings"], report["lowered"]) == ([], ["train"])


def test_the_legacy_script_learns_on_the_virtual_tpu(tmp_path):
    command = "-m", "estimator_kit.run", "--tf1", "--tpu=virtual://8", EXAMPLES / "legacy_job.py"
    done = support.python(*command, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"'accuracy': (?:np.float32\()?([\d.]+)", done.stdout)[1]) > 0.9
