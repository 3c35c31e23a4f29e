"""`scan` on the small projects of `cases`. TensorFlow is asked once, about all their names."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from estimator_kit import scan
from estimator_kit.scanning import probe
from tests import support
from tests.scanning import cases


class _QuestionsKnownError(BaseException):
    pass


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    root = tmp_path_factory.mktemp("cases")
    folders = {name: root / f"case{number}" for number, name in enumerate(cases.ALL)}
    questions = set()

    def note(names, *_):
        questions.update(names)
        raise _QuestionsKnownError

    for name, case in cases.ALL.items():
        folders[name].mkdir()
        for file, text in case.files.items():
            (folders[name] / file).parent.mkdir(parents=True, exist_ok=True)
            (folders[name] / file).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root / "installed")
        patch.delenv("ESTIMATOR_KIT", raising=False)
        patch.setattr(probe, "ask", note)
        for name, case in cases.ALL.items():
            patch.chdir(folders[name])
            with contextlib.suppress(_QuestionsKnownError):
                scan.main(case.arguments.split())
    return folders, probe.ask(questions)


@pytest.fixture
def scan_in(prepared, monkeypatch, capsys):
    folders, answers = prepared

    def run(name, *more, text=False):
        monkeypatch.syspath_prepend(folders[name].parent / "installed")
        monkeypatch.delenv("ESTIMATOR_KIT", raising=False)
        monkeypatch.setattr(probe, "ask", lambda *_: answers)
        monkeypatch.chdir(folders[name])
        code = scan.main([*cases.ALL[name].arguments.split(), *more, *([] if text else ["--json"])])
        said = capsys.readouterr().out
        return code, said if text else json.loads(said)

    return run


def marked(case):
    for file, text in case.files.items():
        for line, code in enumerate(text.split("\n"), 1):
            if mark := code.partition("#> ")[2]:
                yield file, line, *mark.split()


@pytest.mark.parametrize("name", cases.ALL)
def test_each_line_gets_its_findings(scan_in, name):
    code, report = scan_in(name)
    expected = set(marked(cases.ALL[name]))
    assert {
        (x["file"], x["line"], x["severity"], x["kind"]) for x in report["findings"]
    } == expected
    assert code == any("blocker" in each for each in expected)
    if cases.ALL[name].run:
        command = report["run"][0].replace("estimator-kit run ", "").replace(":$PYTHONPATH", "")
        assert command == cases.ALL[name].run


@pytest.mark.parametrize("name", cases.LAUNCHES)
def test_the_command_starts_the_program(scan_in, name):
    (command,) = scan_in(name)[1]["run"]
    command = command.replace("estimator-kit", f"{shlex.quote(sys.executable)} -m estimator_kit")
    environment = support.fresh_environment()
    done = subprocess.run(command, shell=True, capture_output=True, text=True, env=environment)
    assert (done.stdout, done.stderr) == ("ran\n", "")


def test_no_advice_has_been_followed_already(scan_in):
    code, said = scan_in("the flag mends them", text=True)
    assert code == 0
    assert not re.search("Fix:|To set up|pip install|install-contrib", said)


def test_a_missing_package_names_setup(scan_in):
    fixes = {x["name"]: x["fix"] for x in scan_in("what is sure to be imported")[1]["findings"]}
    assert "`estimator-kit setup --tf1 .`" in fixes["absent"]


def test_each_script_of_a_folder_gets_its_own_flags(scan_in):
    report = scan_in("a folder with programs for both")[1]
    assert report["run"] == ["estimator-kit run new.py", "estimator-kit run --tf1 old.py"]


def test_a_baseline_accepts_known_findings_wherever_they_move(scan_in, prepared, tmp_path):
    name = "a library's functions all count"
    main, baseline = prepared[0][name] / "main.py", str(tmp_path / "baseline.json")
    original = main.read_text()
    assert scan_in(name, "--write-baseline", baseline)[0] == 0
    try:
        main.write_text("\n\n" + original.replace("tf.gone", "x = tf.gone"))
        code, report = scan_in(name, "--baseline", baseline)
        assert (code, report["findings"], [x["line"] for x in report["accepted"]]) == (0, [], [5])

        main.write_text(original.replace("def ", "def new():\n  return tf.gone\ndef "))
        code, report = scan_in(name, "--baseline", baseline)
        assert (code, [x["line"] for x in report["findings"]]) == (1, [3])

        main.write_text(cases.TF)
        code, said = scan_in(name, "--baseline", baseline, text=True)
        assert code == 0
        assert "lists 1 finding that the code no longer has" in said
    finally:
        main.write_text(original)


def test_a_baseline_overwrites_nothing_else(scan_in, prepared):
    name = "a sibling"
    before = (prepared[0][name] / "trainer/task.py").read_text()
    assert scan_in(name, "--write-baseline", os.path.join("trainer", "task.py"), text=True)[0] == 2
    assert (prepared[0][name] / "trainer/task.py").read_text() == before
