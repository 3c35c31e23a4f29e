"""`compare` on real processes: a TPU against the CPU, and this stack against TensorFlow 1.15."""

import pathlib

import pytest

from estimator_kit import compare
from tests import support
from tests.comparison.support import OLD, detail, needs_1_15, program, subjects
from tests.compat.legacy import bert_job

PLANTED, WIDE_AND_DEEP = program("planted"), program("wide_and_deep")
FILES = ("checkpoint", "model.ckpt-1.data-00000-of-00001", "model.ckpt-1.index")


@pytest.mark.large
def test_a_tpu_with_batch_norm_and_noise_is_the_cpu_until_a_planted_step(compared, tmp_path):
    report = compared("--tpu=virtual://4", "--report=report.md", PLANTED, "--plant=on_the_tpu")
    assert subjects(report, "differs") == {"Updates"}
    assert subjects(report, "equal") >= {"Loss", "Metrics", "Predictions"}
    assert not report["gaps"]
    parting = report["first_parting"]
    assert (parting["step"], parting["variable"]) == (3, "last/bias")
    assert "on virtual://4" in (tmp_path / "report.md").read_text()
    assert not (tmp_path / "model").exists()


@pytest.mark.large
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("address", "mode", "calls"),
    [
        ("virtual://4/hosts=2", "PER_HOST_V1", "train"),
        ("virtual://4/hosts=2", "PER_HOST_V2", "train"),
        ("virtual://4", "PER_SHARD_V1", "train"),
        ("virtual://4", "BROADCAST", "train,evaluate"),
        ("virtual://4", "PER_HOST_V1", "peek"),
        pytest.param(
            "pjrt://cpu:4", "PER_HOST_V2", "train,evaluate,predict", marks=support.needs_pjrt
        ),
    ],
)
def test_other_tpus_and_ways_to_deal_the_input(compared, address, mode, calls):
    report = compared(f"--tpu={address}", PLANTED, f"--input-mode={mode}", f"--calls={calls}")
    assert report["equal"], report["checks"]


@needs_1_15
def test_the_old_side_does_what_a_tpu_did_with_the_batch_last_and_summed_gradients(compared):
    flags = ["--input-mode=PER_HOST_V2", "--transpose", "--sum", "--calls=train,evaluate"]
    report = compared(OLD, "--tpu=virtual://4", "--steps=2", PLANTED, *flags)
    assert report["equal"], report["checks"]
    assert (report["old"]["tensorflow"], report["old"]["estimator_kit"]) == ("1.15.5", None)
    assert all(line.endswith("on 4 cores") for line in report["covered"])


@needs_1_15
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("plant", "subject", "said"),
    [
        ("name", "Variables", "renamed/bias"),
        ("dropout", "Loss", "steps"),
        ("small_rate", "Updates", "variables"),
        ("limit", "Length", "the step limit is 100 there, and 44 here"),
    ],
)
def test_a_difference_is_named(compared, plant, subject, said):
    report = compared(OLD, PLANTED, f"--plant={plant}", "--calls=train")
    assert said in detail(report, subject)


@needs_1_15
@pytest.mark.exhaustive
def test_a_recording_serves_in_place_of_the_old_python(compared):
    live = compared(OLD, "--record=kept", program("whole_job"))
    assert live["equal"], live["checks"]
    assert "outputs, to made-up requests" in detail(live, "On old servers", "equal")
    assert compared("--against=kept", program("whole_job"))["steps"] == live["steps"]


@pytest.mark.large
def test_the_optimized_graph_is_equal_to_the_plain_one(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    logging = "import logging; logging.getLogger('tensorflow').setLevel(20)"
    script = f"import tensorflow; {logging}\n{pathlib.Path(WIDE_AND_DEEP).read_text()}"
    (tmp_path / "script.py").write_text(script)
    assert compare.main(["--plain-graph", "--tf1", "--verbose", "script.py"]) == 0
    old_side, new_side = capfd.readouterr().err.split("Running the new side")
    assert "Rewrote" not in old_side
    assert "no search for repeated rows (3)" in new_side


@needs_1_15
def test_an_unseeded_wide_and_deep_model_is_equal_from_its_own_checkpoint(compared, tmp_path):
    support.run_legacy("--tf1", WIDE_AND_DEEP, cwd=tmp_path)
    before = support.snapshot(tmp_path / "model")
    report = compared(OLD, WIDE_AND_DEEP, "--further")
    assert report["equal"], report["checks"]
    assert report["checkpoint"] == str(tmp_path / "model/model.ckpt-12")
    assert subjects(report, "equal") >= {"Training input's values", "Metrics", "On old servers"}
    assert support.snapshot(tmp_path / "model") == before


@needs_1_15
@pytest.mark.exhaustive
def test_bert_with_dropout_is_equal(compared, tmp_path):
    bert_job.write_inputs(tmp_path)
    report = compared(OLD, *bert_job.classifier("--do_train"))
    assert subjects(report, "equal") >= {"Training input's values", "Loss", "Updates"}
    assert (report["equal"], report["notes"]) == (True, [])


@needs_1_15
@pytest.mark.exhaustive
def test_data_that_is_drawn_after_a_keras_model_is_built_is_equal(compared):
    report = compared(OLD, program("keras_first"))
    assert report["equal"], report["checks"]


@needs_1_15
@pytest.mark.exhaustive
@pytest.mark.parametrize("flags", [[], ["--plant"]])
def test_an_untidy_script_compares_and_deletes_nothing(compared, tmp_path, flags):
    (model := tmp_path / "model").mkdir()
    for name in FILES:
        (model / name).write_text("old")
    report = compared(OLD, program("untidy"), *flags)
    assert (report["equal"], report["checkpoint"]) == (not flags, None)
    assert bool(report["first_parting"]) == bool(flags)
    assert {x.name: x.read_text() for x in model.iterdir()} == dict.fromkeys(FILES, "old")


@needs_1_15
def test_a_late_row_and_a_hooks_own_schedule_are_seen_and_a_best_export_is_equal(compared):
    report = compared(OLD, program("best"), "--plant")
    assert subjects(report, "differs") == {"Training input's values", "Updates"}
    assert "the total of labels" in detail(report, "Training input's values")
    assert report["first_parting"]["step"] == 700
    assert subjects(report, "equal") >= {"Answers", "On old servers"}


@pytest.mark.exhaustive
def test_a_step_on_a_fed_batch_takes_none_from_the_input(compared):
    report = compared("--plain-graph", "--tf1", program("open_widths"))
    assert "an input of 96 batches" in detail(report, "Length", "equal")
    assert "Training input's values" in subjects(report, "equal")


@needs_1_15
@pytest.mark.exhaustive
def test_a_script_that_imports_estimator_before_tensorflow_is_equal(compared):
    report = compared(OLD, program("estimator_first"))
    assert report["equal"], report["checks"]


@pytest.mark.exhaustive
def test_updates_that_a_hook_runs_are_not_taken_for_noise(compared):
    report = compared("--plain-graph", "--tf1", program("trained_by_a_hook"))
    assert report["equal"], report["checks"]


@needs_1_15
@pytest.mark.exhaustive
def test_the_estimators_of_contrib_learn_are_measured(compared):
    report = compared(OLD, "--steps=3", "--patience=2", program("learners"), "--plant")
    assert subjects(report, "differs") == {"Updates"}
    assert subjects(report, "equal") >= {"Loss", "Updates", "Metrics", "Predictions"}
    assert report["first_parting"]["variable"].startswith("dense/")
    assert (len(report["covered"]), report["gaps"]) == (6, [])
