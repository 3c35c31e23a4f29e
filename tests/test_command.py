import os
import signal
import subprocess
import sys

import pytest

from estimator_kit import command
from tests import support

TRAIN = "train --model-dir=run --mode=train --model=mlp --max-steps=2"


def with_the_reader_gone(arguments, folder, *, is_buffered=True, with_stderr=False):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        return subprocess.run(
            [sys.executable, "-m", "estimator_kit", *arguments.split()],
            stdout=pipe,
            stderr=pipe if with_stderr else subprocess.PIPE,
            cwd=folder,
            env=support.fresh_environment() | {"PYTHONUNBUFFERED": "" if is_buffered else "1"},
            text=True,
            check=False,
        )


@pytest.mark.parametrize("is_buffered", [True, False])
@pytest.mark.parametrize(
    "arguments", ["info", "--help", "--version", "run --help", "train --help", "check --help"]
)
def test_a_command_ends_in_silence_when_its_reader_has_gone(tmp_path, arguments, is_buffered):
    done = with_the_reader_gone(arguments, tmp_path, is_buffered=is_buffered)
    assert done.stderr == ""
    assert done.returncode in (0, 128 + signal.SIGPIPE)  # argparse may swallow the error itself.


def test_training_ends_in_silence_too(tmp_path):
    done = with_the_reader_gone(TRAIN, tmp_path)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, "")


def test_an_error_that_nobody_reads(tmp_path):
    done = with_the_reader_gone("info --no-such-flag", tmp_path, with_stderr=True)
    assert done.returncode == 128 + signal.SIGPIPE


def test_another_broken_pipe_keeps_its_traceback():
    def work():
        raise BrokenPipeError("of the user's own socket")

    with pytest.raises(BrokenPipeError, match="own socket"):
        command.exit_code_of(work)
