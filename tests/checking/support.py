import json

from estimator_kit import check

CASES = "tests.checking.cases"


def own(model_fn="sound", input_fn="rows"):
    return [f"--model-fn={CASES}:{model_fn}", f"--input-fn={CASES}:{input_fn}"]


def report_of(capsys, *flags):
    code = check.in_this_process(["--json", "--train-batch-size=16", *flags])
    printed = capsys.readouterr()
    assert printed.out, printed.err
    report = json.loads(printed.out)
    assert code == (not report["ready"])
    return report


def rules_in(report):
    return sorted(finding["rule"] for finding in report["findings"])
