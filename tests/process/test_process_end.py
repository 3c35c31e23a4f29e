"""A command keeps its exit code and its output when a thread of it is still at work."""

import subprocess
import sys

import pytest

PROGRAM = """
import atexit, sys, threading
from estimator_kit.process import process_end

class Teardown:
    def __del__(self):
        print("torn down")

kept = Teardown()

def main():
    atexit.register(print, "cleaned up")
    if sys.argv[1] == "hangs":
        process_end.start_thread_that_may_hang(threading.Event().wait)
    return 42

sys.exit(process_end.exit_code_of(main))
"""


@pytest.mark.parametrize(
    ("thread", "printed"), [("hangs", "cleaned up\n"), ("none", "cleaned up\ntorn down\n")]
)
def test_the_teardown_is_skipped_only_while_a_thread_hangs(thread, printed):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, thread], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout) == (42, printed)
