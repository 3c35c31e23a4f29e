"""What a release offered and stored still works. `make_fixtures.py` recorded each release."""

import json
import pathlib
import shutil

import pytest

from tests.release import runs, surface

RELEASES = sorted((pathlib.Path(__file__).parent / "fixtures").iterdir())
RUNS = [
    pytest.param(release, name, id=f"{release.name}-{name}")
    for release in RELEASES
    for name in runs.RUNS
    if (release / name).exists()
]

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def recorded(release, name):
    return json.loads((release / f"{name}.json").read_text())


@pytest.mark.parametrize(("release", "name"), RUNS)
def test_a_model_directory_predicts_evaluates_and_resumes(release, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs.write_data()
    shutil.copytree(release / name, name)
    expected = recorded(release, "answers")[name]
    assert runs.predicted(name) == [pytest.approx(row, abs=1e-5) for row in expected["predicted"]]
    for ask in (runs.evaluated, runs.resumed):
        found, wanted = ask(name), expected[ask.__name__]
        assert {key: found[key] for key in wanted} == pytest.approx(wanted, abs=1e-5)
    if "preprocessing" in expected:
        assert runs.preprocessing(name) == expected["preprocessing"]


@each_release
def test_names_and_arguments_remain(release):
    present = surface.names()
    for name, was in recorded(release, "surface")["names"].items():
        now = present[name]
        if not isinstance(was, list):
            assert now == was, name
            continue
        positional = [each for each in was if not each.startswith("*")]
        assert now[: len(positional)] == positional, name
        assert set(was) <= set(now), name
        assert all("=" in added for added in set(now) - set(was)), name


@each_release
def test_flags_remain(release):
    present = surface.flags()
    for command, flags in recorded(release, "surface")["flags"].items():
        assert set(flags) <= set(present[command]), command


@each_release
def test_users_functions_get_the_same_params(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    was, now = recorded(release, "surface")["params"], runs.params()
    assert {name: now[name] for name in was} == was
