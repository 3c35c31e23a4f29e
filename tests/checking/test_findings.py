"""Each fault is found at its line, and its mended twin is passed."""

import pathlib

import pytest

from estimator_kit import train
from tests import support
from tests.checking import cases
from tests.checking.support import CASES, own, report_of, rules_in

LINES = pathlib.Path(cases.__file__).read_text().splitlines()

IN_THE_MODEL = {
    "python_op": ("train", "op", "error", "PyFunc"),
    "string_op": ("eval", "op", "error", "AsString"),
    "table": ("train", "op", "error", "LookupTableFindV2"),
    "axis_from_data": ("train", "op", "error", "compile-time constant"),
    "op_in_a_loop": ("train", "op", "error", "PyFunc"),
    "summary": ("train", "summary", "error", "v1 summary"),
    "logging_hook": ("train", "hook", "error", "LoggingTensorHook"),
    "closure_hook": ("train", "hook", "error", "Peek"),
    "scalar_metric": ("eval", "outfeed", "error", "eval_metrics[0] is a scalar"),
    "scalar_host_call": ("train", "outfeed", "error", "host_call['total'] is a scalar"),
    "string_metric": ("eval", "outfeed", "error", "eval_metrics[0] has dtype string"),
    "string_prediction": ("predict", "outfeed", "error", "predictions['name'] has dtype string"),
    "open_prediction": ("predict", "outfeed", "error", "static shapes"),
    "bare_optimizer": ("train", "gradient-not-reduced", "error", "'out/bias', 'out/kernel' by"),
    "one_left_out": ("train", "gradient-not-reduced", "error", "updates 'gain' by"),
    "reduced_twice": ("train", "gradient-reduced-twice", "error", "again"),
    "summed": ("train", "gradient-summed", "warning", "8 times"),
    "batch_norm": ("train", "batch-norm", "error", "moving_mean"),
    "keras_batch_norm": ("train", "batch-norm", "error", "moving_mean"),
    "stuck_step": ("train", "global-step", "error", "never"),
    "double_step": ("train", "global-step", "error", "by 2"),
    "conditional_step": ("train", "global-step", "warning", "under a condition"),
    "bug": ("train", "build", "error", "KeyError: 'y'"),
}
IN_THE_INPUT = {
    "open_batch": ("train", "infeed", "error", "Dimension 0 of"),
    "open_length": ("train", "infeed", "error", "Dimension 1 of features['ids']"),
    "wrong_dtypes": ("train", "infeed", "error", "has dtype"),
    "own_batch_size": ("train", "infeed", "warning", "8 rows"),
    "short_input": ("eval", "eval-runs-out", "error", "for only 2"),
    "long_input": ("eval", "eval-drops", "warning", "after 3 steps"),
    "remainder": ("eval", "eval-drops", "warning", "last 2 of 50"),
}


def assert_tells_twins_apart(capsys, name, flags_for, graph, rule, severity, words):
    faulty = report_of(capsys, *flags_for("faulty"), f"--graphs={graph}")
    assert faulty["findings"], faulty
    assert faulty["ready"] == (severity == "warning")
    for finding in faulty["findings"]:
        assert (finding["rule"], finding["severity"], finding["graphs"]) == (
            rule,
            severity,
            [graph],
        )
        assert words in finding["problem"]
        assert finding["fix"]
        assert finding["file"] == cases.__file__
        assert LINES[finding["line"] - 1].endswith(f"# {name}")
    mended = report_of(capsys, *flags_for("mended"), f"--graphs={graph}")
    assert (mended["findings"], mended["lowered"]) == ([], [graph])


@pytest.mark.parametrize("name", IN_THE_MODEL)
def test_in_the_model(capsys, control_flow, name):
    assert_tells_twins_apart(capsys, name, lambda x: own(f"{name}.{x}"), *IN_THE_MODEL[name])


@pytest.mark.parametrize("name", IN_THE_INPUT)
def test_in_the_input(capsys, name):
    def flags_for(twin):
        if IN_THE_INPUT[name][0] == "train":
            return own(input_fn=f"{name}.{twin}")
        return [*own(), f"--eval-input-fn={CASES}:{name}.{twin}", "--eval-steps=3"]

    assert_tells_twins_apart(capsys, name, flags_for, *IN_THE_INPUT[name])


def test_all_are_found_in_one_pass(capsys, control_flow):
    flags = [*own("many_faults", "wrong_dtypes.faulty"), "--train-batch-size=12"]
    report = report_of(capsys, *flags, "--graphs=train,eval")
    assert rules_in(report) == [
        *["batch-norm", "batch-size", "batch-size", "global-step", "gradient-not-reduced"],
        *["infeed", "infeed", "op", "op", "op", "outfeed", "summary"],
    ]
    problems = " ".join(finding["problem"] for finding in report["findings"])
    assert "--train-batch-size is 12, which 8 cores do not divide" in problems
    assert report["lowered"] == []


@pytest.mark.parametrize(
    ("flags", "ready"),
    [(["--tpu=virtual://4"], True), (["--tpu-type=v4-8"], True), (["--tpu-type=v3-8"], False)],
)
def test_the_cores_are_those_of_the_tpu(capsys, flags, ready):
    report = report_of(capsys, *own(), "--graphs=train", "--train-batch-size=12", *flags)
    assert ("batch-size" not in rules_in(report)) == ready


def test_one_core_needs_no_reduction(capsys):
    assert report_of(capsys, *own("bare_optimizer.faulty"), "--num-shards=1")["ready"]


def test_unusual_code_is_no_fault(capsys, control_flow):
    report = report_of(capsys, *own("unusual_but_sound"), "--graphs=train")
    assert (report["findings"], report["lowered"]) == ([], ["train"])


def test_a_prediction_branch_for_exports_is_skipped_and_said_to_be(capsys):
    report = report_of(capsys, *own("for_export"))
    assert (report["findings"], report["lowered"]) == ([], ["train", "eval"])
    assert any("The predict graph" in note for note in report["skipped"])


def test_an_endless_evaluation_needs_steps(capsys):
    flags = [*own(), f"--eval-input-fn={CASES}:open_batch.mended", "--graphs=eval"]
    assert rules_in(report_of(capsys, *flags)) == ["eval-steps"]
    assert rules_in(report_of(capsys, *flags, "--eval-steps=2")) == []


def test_a_batch_may_be_flattened(capsys):
    assert (
        report_of(capsys, *own("unflattening", "flattened"), "--graphs=train", "--eval-steps=1")[
            "findings"
        ]
        == []
    )


def test_python_in_the_input_of_a_remote_worker(capsys):
    flags = [*own(input_fn="generated"), "--graphs=train", "--model-dir=ram://run", "--use-tpu"]
    assert rules_in(report_of(capsys, *flags, "--tpu=local")) == []
    findings = report_of(capsys, *flags, "--tpu=grpc://tpu.invalid:8470")["findings"]
    (found,) = (each for each in findings if each["rule"] == "remote-python")
    assert LINES[found["line"] - 1].endswith("# generated")


def test_many_faults_of_one_kind_hide_no_other(capsys):
    findings = report_of(capsys, *own("fifty_python_ops"), "--graphs=train")["findings"]
    named = sorted(finding["problem"].split()[3] for finding in findings)
    assert named == ["AsString:", "Cumsum:", "PyFunc:"]


@support.needs_pjrt
@pytest.mark.parametrize("name", ["python_op.faulty", "text_from_a_branch", "size_from_data"])
def test_what_pjrt_refuses_is_refused_in_the_same_words(capsys, tmp_path, name):
    flags = [*own(name), "--use-tpu", "--tpu=pjrt://cpu:2", f"--model-dir={tmp_path}"]
    (finding,) = report_of(capsys, *flags, "--graphs=train")["findings"]
    assert train.main([*flags, "--mode=train", "--max-steps=1", "--train-batch-size=16"]) == 2
    assert finding["problem"].partition(": ")[2][:40] in capsys.readouterr().err
