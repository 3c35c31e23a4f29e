import pytest

from estimator_kit import Options, UsageError, compare, run, scan
from estimator_kit.checking import request
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.config import file
from tests import forking


@pytest.mark.parametrize(
    ("given", "release"),
    [
        ("2.8", "2.8"),
        (2.8, "2.8"),
        ("2.10", "2.10"),
        ("2.1", "2.1"),
        (" 2.8.4", "2.8.4"),
        ("2.8.0rc1", "2.8.0"),
        ("2.15.0.post1", "2.15.0"),
        ("2.4.*", "2.4"),
        ("1.15.2", "1.15"),
    ],
)
def test_spellings(given, release):
    assert written_for.parse(given, "it") == release


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (2.10, "2.1 or 2.10"),
        ("1.12", "Name 1.15"),
        ("2.16", "no such release"),
        ("2", "such as 2.8"),
        ("", "such as 2.8"),
    ],
)
def test_what_is_refused(given, said):
    with pytest.raises(UsageError, match=said):
        written_for.parse(given, "it")


@pytest.mark.parametrize("command", [run, scan, compare])
def test_a_clash_with_tf1_is_an_error(command, capsys):
    assert command.main(["--tf1", "--written-for", "2.8", "a.py"]) == 2
    assert "--tf1 means TensorFlow 1.15, but --written-for says 2.8" in capsys.readouterr().err


def test_check_gives_it_to_a_script_or_to_the_train_flags():
    assert request.parse(["--written-for", "2.8", "a.py"], "check").release == "2.8"
    assert request.parse(["--written-for=2.8"], "check").train_flags == {"written_for": "2.8"}


def test_a_config_file_keeps_2_10(tmp_path):
    (path := tmp_path / "a.yaml").write_text("written_for: 2.10")
    path.write_text(file.dump(Options(**file.load(str(path)))))
    assert Options(**file.load(str(path))).release == "2.10"


CHILD = """
import subprocess, sys
import estimator_kit
estimator_kit.install(written_for="2.10")
try:
    estimator_kit.install(tf1=True)
except estimator_kit.UsageError as error:
    print(error, flush=True)
code = "import tensorflow; from estimator_kit.compat.legacy.releases.written_for import named"
subprocess.run([sys.executable, "-c", code + "; print(named())"])
"""


def test_a_process_keeps_its_release_and_hands_it_on():
    refusal, childs = forking.python("-c", CHILD).stdout.splitlines()
    assert "set up for TensorFlow 2.10, and cannot change to 1.15" in refusal
    assert childs == "(2, 10)"
