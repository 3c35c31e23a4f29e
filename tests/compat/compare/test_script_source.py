"""A branch on a metric is a gap, unless a call was made in it or none could be."""

import runpy

import pytest

from estimator_kit.compat.compare import script_source


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ("if evaluate()['loss'] < 0.1: export()", [1]),
        ("found = evaluate()\nloss = float(found['loss'])\nif loss < 0.1:\n    export()", [3]),
        ("for _ in range(2):\n    if evaluate()['loss'] < 0.1:\n        break", [2]),
        ("def score():\n    return evaluate()['loss']\nwhile score() < 0.1:\n    pass", [3]),
        pytest.param("if evaluate()['loss'] > 0.1:\n    export()", [], id="taken"),
        pytest.param("if evaluate()['loss'] < 0.1:\n    print('good')", [], id="no call"),
        pytest.param("if evaluate()['global_step'] > 9:\n    export()", [], id="on the step"),
        pytest.param(
            "found, wanted = 1, False\nevaluate()\nif wanted:\n    export()", [], id="on a flag"
        ),
    ],
)
def test_branches(tmp_path, source, lines):
    branches = script_source.Branches()

    def evaluate():
        branches.note_call(gives_metrics=True)
        return {"loss": 1.0, "global_step": 5}

    (script := tmp_path / "job.py").write_text(source)
    runpy.run_path(
        str(script),
        {"evaluate": evaluate, "export": lambda: branches.note_call(gives_metrics=False)},
    )
    assert branches.unseen() == [f"job.py:{line}" for line in lines]
