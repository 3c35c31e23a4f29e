"""What code gets if it names no release, and the release that `scan` proposes for it."""

import json
import pathlib

import pytest

from estimator_kit import scan
from tests import forking

RUN = ["-m", "estimator_kit.run"]
IN_DOUBT = """
import tensorflow as tf
from tensorflow.keras.optimizers import Adam

class Decaying(Adam):
    def _resource_apply_dense(self, grad, var): ...

class Own(Adam):
    def __init__(self, lr):
        super().__init__(learning_rate=lr)

for make in (lambda: Adam(lr=0.1), Decaying, lambda: Adam(lr=0.001), lambda: Own(lr=0.5)):
    try:
        print(f"{float(make().learning_rate):.3f}")
    except ValueError as error:
        print(error)
"""


def test_what_2_15_would_refuse_gives_the_answers_of_2_4():
    replay = ["-m", "tests.differential.replay", "2.4", "releases", "unnamed"]
    done = forking.python(*RUN, *replay, cwd=pathlib.Path(__file__).parents[4])
    assert done.returncode == 0, done.stdout + done.stderr


def test_it_stops_only_where_the_release_decides(tmp_path):
    (tmp_path / "a.py").write_text(IN_DOUBT)
    (tmp_path / "requirements.txt").write_text("tensorflow==2.8.4")
    rate, subclass, *others = forking.python(*RUN, "a.py", cwd=tmp_path).stdout.splitlines()
    assert "Adam(lr=0.1)" in rate
    assert "Decaying._resource_apply_dense" in subclass
    for refusal in (rate, subclass):
        assert all(f"--written-for={each}" in refusal for each in ("2.10", "2.11", "2.8"))
    assert others == ["0.001", "0.500"]


@pytest.mark.exhaustive
def test_scan_asks_for_the_release_unless_the_project_pins_one(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".git").mkdir()
    (tmp_path / "a.py").write_text("from tensorflow import keras\nkeras.optimizers.SGD(lr=1)")
    assert scan.main(["a.py", "--json"]) == 1
    (finding,) = json.loads(capsys.readouterr().out)["findings"]
    assert (finding["kind"], finding["line"]) == ("needs-release", 2)
    (tmp_path / "requirements.txt").write_text("numpy\ntensorflow-gpu~=2.8.0")
    assert scan.main(["a.py"]) == 0
    said = capsys.readouterr().out
    assert "requirements.txt:2" in said
    assert said.endswith("estimator-kit run --written-for=2.8 a.py\n")
