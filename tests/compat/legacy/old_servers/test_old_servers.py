"""Exports written under `--tf1`, on TensorFlow 1.15 and on today's."""

import os
import pathlib
import re
import subprocess

import pytest
from tensorflow.core.protobuf import saved_model_pb2

from estimator_kit.compat.legacy.old_servers import op_table
from tests import forking, support

HERE = pathlib.Path(__file__).parent
PROGRAMS = HERE / "programs"
OLD_PYTHON = f"{os.environ.get('OLD_PYTHON')}/bin/python"
needs_1_15 = pytest.mark.skipif(not os.environ.get("OLD_PYTHON"), reason="No TensorFlow 1.15")


def write(folder, program, *cases):
    """Runs a program under `--tf1`, and returns its log."""
    script = PROGRAMS / f"{program}.py"
    return support.run_legacy("--tf1", script, *cases, cwd=folder, start=forking.python).stderr


def names(folder):
    return sorted(path.stem for path in folder.glob("*.pickle"))


def serve_on_1_15(folder):
    command = [OLD_PYTHON, PROGRAMS / "serve.py", folder]
    environment = {name: x for name, x in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=True)


def unknown_to_1_15(path):
    """Returns the ops and attributes of a SavedModel that are not in the table."""
    graph = saved_model_pb2.SavedModel.FromString(path.read_bytes()).meta_graphs[0].graph_def
    unknown = set()
    for node in [*graph.node, *(x for each in graph.library.function for x in each.node_def)]:
        known = op_table.attributes(node.op)
        if known is None:
            unknown.add(node.op)
        else:
            unknown.update(name for name in node.attr if name not in known and name[0] != "_")
    return unknown


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    return folder, write(folder, "graphs") + write(folder, "estimators", "combined")


def test_exports_have_only_the_ops_and_attributes_of_1_15(written):
    folder, _ = written
    paths = folder.glob("**/saved_model.pb")
    assert {path.relative_to(folder).parts[0]: unknown_to_1_15(path) for path in paths} == {
        **{name: set() for name in ("cells", "combined", "images", "objects", "ops", "parsers")},
        "too_new": {"Dawsn", "Erfinv", "index_type"},
    }


def test_a_stock_tensorflow_gives_the_trainers_answers(written):
    folder, _ = written
    done = forking.python(PROGRAMS / "serve.py", folder)
    assert done.stdout.split() == names(folder), done.stderr[-4000:]


def test_a_warning_names_what_has_no_old_form_and_its_line(written):
    _, log = written
    script = PROGRAMS / "graphs.py"
    lines = script.read_text().splitlines()
    assert "The export with the tags serve will not run on TensorFlow 1.15" in log
    expected = set()
    for what in ("Dawsn", "Erfinv", "TopKV2 with index_type=int64"):
        (number,) = [i for i, line in enumerate(lines, 1) if what.split()[0] in line]
        expected.add(f"{what}, made at {script}:{number}")
    assert set(re.findall("^  (.*, (?:made at|in the node) .*)", log, re.MULTILINE)) == expected


@pytest.mark.third_party
@needs_1_15
def test_1_15_gives_the_trainers_answers(tmp_path):
    write(tmp_path, "graphs")
    assert "will not run" not in write(tmp_path, "estimators") + write(tmp_path, "libraries")
    done = serve_on_1_15(tmp_path)
    assert done.stdout.split() == [x for x in names(tmp_path) if x != "too_new"], done.stderr
    assert {"bert", "keras", "linear_classifier", "rnn_words"} < set(done.stdout.split())
    assert "Op type not registered" in done.stderr
