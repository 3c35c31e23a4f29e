"""One task of a cluster whose others never come."""

import contextlib
import json
import socket

import pytest

from estimator_kit import train
from tests import support


@pytest.fixture
def play(tmp_path, monkeypatch, capsys):
    def play(task, *flags, **counts):
        cluster = {
            job: [support.reserve_address(stack) for _ in range(n)] for job, n in counts.items()
        }
        monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": task}}))
        code = train.main([f"--model-dir={tmp_path}", "--max-steps=2", "--limit=32", *flags])
        return code, "".join(capsys.readouterr())

    with contextlib.ExitStack() as stack:
        yield play


@pytest.mark.parametrize(("task", "missing"), [("chief", "ps 0"), ("ps", "the chief")])
def test_a_task_waits_only_so_long(play, task, missing):
    code, said = play(task, "--peer-timeout=0.5", chief=1, ps=1)
    assert (code, f"no sign of {missing} within 0.5 s" in said) == (42, True)


def test_an_explicit_strategy_beats_the_cluster(play):
    code, said = play("ps", "--strategy=none", chief=1, ps=1)
    assert (code, "nothing to do for ps 0" in said) == (0, True)
    code, said = play("chief", "--strategy=none", chief=1, ps=1)
    assert code == 0
    assert "leaves all but the cluster's chief idle" in said
    assert "Exported step 2" in said


def test_only_the_chief_evaluates_or_exports_on_request(play):
    code, said = play("worker", "--mode=export", chief=1, worker=1)
    assert (code, "nothing to do for worker 0" in said) == (0, True)


@pytest.mark.exhaustive
@pytest.mark.parametrize("task", ["chief", "master", "worker"])
def test_a_lone_task_trains_and_an_evaluator_that_comes_too_late_leaves(play, task):
    code, said = play(task, **{task: 1})
    assert (code, "Evaluated step 2" in said) == (0, True)
    assert play("evaluator", **{task: 1})[0] == 0


def test_a_port_in_use_is_named(tmp_path, monkeypatch, capsys):
    with socket.create_server(("", 0)) as taken:
        cluster = {"chief": [f"127.0.0.1:{taken.getsockname()[1]}"], "ps": ["127.0.0.1:1"]}
        monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": "chief"}}))
        assert train.main([f"--model-dir={tmp_path}"]) == 2
    assert "whose port cannot be opened" in capsys.readouterr().err
