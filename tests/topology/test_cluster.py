import json

import pytest

from estimator_kit import train
from estimator_kit.topology import cluster
from estimator_kit.topology.cluster import Task

A, B, C, D = (f"{host}.invalid:2222" for host in "abcd")
POOLS = {"workerpool0": [A], "workerpool1": [B], "workerpool2": [C], "workerpool3": [D]}


def config(jobs, kind="chief", index=0, **more):
    return json.dumps({"cluster": jobs, "task": {"type": kind, "index": index}, **more})


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"TF_CONFIG": config({"master": [A], "worker": [B]}, "worker")}, ("master", "worker", 0)),
        ({"TF_CONFIG": config({"worker": [A, "[::1]:5"]}, "worker", "1")}, ("worker", "worker", 1)),
        ({"TF_CONFIG": config({"chief": [A]}, "evaluator")}, ("chief", "evaluator", 0)),
        ({"CLUSTER_SPEC": config(POOLS, "workerpool2", job='{"a": 1}')}, ("chief", "ps", 0)),
        (
            {"CLUSTER_SPEC": config({"chief": [A]}, open_ports=[]), "TF_CONFIG": ""},
            ("chief",) * 2 + (0,),
        ),
        (
            {"SM_HOSTS": '["algo-1", "algo-2"]', "SM_CURRENT_HOST": "algo-2"},
            ("worker", "worker", 1),
        ),
    ],
)
def test_each_way_to_describe_a_cluster(monkeypatch, environment, expected):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    found = cluster.detect()
    assert (found.chief, found.task) == (Task(expected[0]), Task(*expected[1:]))


def test_tf_config_wins_and_cluster_spec_adds_the_evaluator(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", config({"chief": [D], "worker": [C]}))
    monkeypatch.setenv("CLUSTER_SPEC", config(POOLS, "workerpool0"))
    assert cluster.detect().describe() == (
        "Detected TF_CONFIG: this is the chief, in a cluster of 1 chief, 1 worker, 1 evaluator"
    )


@pytest.mark.parametrize("content", ["{}", " ", '{"task": {"type": "master", "trial": "1"}}'])
def test_no_cluster(monkeypatch, content):
    monkeypatch.setenv("TF_CONFIG", content)
    assert cluster.detect() is None


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("TF_CONFIG", "{'token': 'SECRET'}", "is not valid JSON"),
        ("TF_CONFIG", '["SECRET"]', "must be a JSON object"),
        ("TF_CONFIG", config("SECRET"), "cluster must be a JSON object"),
        ("TF_CONFIG", config({"chief": "SECRET"}), "cluster.chief must be a JSON list"),
        ("TF_CONFIG", config({"chief": ["me:SECRET@a:1"]}), "cluster.chief[0] must be HOST:PORT"),
        ("TF_CONFIG", config({"chief": ["a:70000"]}), "cluster.chief[0] must be HOST:PORT"),
        ("TF_CONFIG", config({"chief": [A], "ps": [A]}), "cluster.ps[0] repeats an address"),
        ("TF_CONFIG", config({"chief": [A], "workers": [B]}), "cluster.workers is none of"),
        ("TF_CONFIG", config({"chief": [A], "master": [B]}), "cluster must have only one chief"),
        ("TF_CONFIG", config({"ps": [A]}, "ps"), "cluster has no chief"),
        ("TF_CONFIG", config({}, "ps"), "cluster is missing"),
        ("TF_CONFIG", json.dumps({"cluster": {"chief": [A]}}), "task.type must be one of"),
        ("TF_CONFIG", config({"chief": [A]}, "worker"), "task.type must be one of chief"),
        ("TF_CONFIG", config({"chief": [A]}, index=1), "task.index must be below 1"),
        ("TF_CONFIG", config({"chief": [A]}, index="SECRET"), "task.index must be a whole number"),
        ("TF_CONFIG", '{"model_dir": 3}', "model_dir must be text"),
        ("CLUSTER_SPEC", config(POOLS, "SECRET"), "task.type must be one of workerpool0"),
        ("CLUSTER_SPEC", '{"task": []}', "task must be a JSON object"),
        ("TPU_CONFIG", "SECRET", "is not valid JSON"),
        ("TPU_CONFIG", '{"project": "SECRET"}', "tpu_node_name is missing"),
        ("TPU_CONFIG", '{"tpu_node_name": "a", "zone": ["SECRET"]}', "zone must be text"),
    ],
)
def test_a_malformed_variable_is_named_with_its_field_and_never_shown(
    tmp_path, monkeypatch, capsys, name, content, message
):
    monkeypatch.setenv(name, content)
    assert train.main([f"--model-dir={tmp_path}"]) == 2
    printed = capsys.readouterr()
    assert printed.err.startswith(f"error: {name}")
    assert message in printed.err
    assert "SECRET" not in printed.out + printed.err
