"""Records `whole_job.py`: `python -m tests.comparison.make_recording PYTHON_WITH_1_15`.

Run it when the format's number rises, and keep the earlier files: they must still be read.
"""

import os
import pathlib
import shutil
import sys
import tempfile

from estimator_kit import compare
from estimator_kit.comparison import recording
from tests.comparison.support import program

if __name__ == "__main__":
    python = os.path.abspath(sys.argv[1])
    target = pathlib.Path(__file__).absolute().with_name(f"recording-{recording.FORMAT}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        script = os.path.basename(shutil.copy(program("whole_job"), folder))
        assert not compare.main([f"--old-python={python}", "--steps=2", "--record=kept", script])
        outcome = pathlib.Path("kept/outcome.json")
        outcome.write_text(outcome.read_text().replace(python, "python").replace(f"{folder}/", ""))
        shutil.make_archive(str(target), "xztar", "kept", owner="root", group="root")
