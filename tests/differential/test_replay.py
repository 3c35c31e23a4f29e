"""Holds `run` to the answers that the old releases gave."""

import pathlib

import numpy as np
import pytest

from estimator_kit.scanning import changes
from tests import forking
from tests.differential import accepted, names, outcomes, recordings

ROOT = pathlib.Path(__file__).resolve().parents[2]
COUNTED = ("1.15", recordings.LAST)
# The other releases are kept as their changes from the last one, which makes their samples small.
SAMPLES = [each for each in recordings.every() if each[0] in COUNTED]
SAMPLES += sorted({(release, ".*") for release, _ in recordings.every() if release not in COUNTED})


def assert_same_answers(release, families, *flags):
    replay = ("-m", "tests.differential.replay", release, families, *flags)
    done = forking.python("-m", "estimator_kit.run", f"--written-for={release}", *replay, cwd=ROOT)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
    assert done.stdout.splitlines()[-1].startswith("0 of ")


@pytest.mark.parametrize(("release", "families"), SAMPLES)
def test_a_sample_of_calls_gives_the_old_answers(release, families):
    assert_same_answers(release, families, "--sample", "--offline")


@pytest.mark.third_party
def test_the_calls_that_load_originals_give_the_old_answers():
    loading = ("tf.nn.ctc_loss_v2", r"tf\.keras\.experimental\.\w+_saved_model")
    assert_same_answers("1.15", "functions|keras_models", *loading)


@pytest.mark.third_party
@pytest.mark.exhaustive
@pytest.mark.timeout(3600)
@pytest.mark.parametrize(("release", "family"), recordings.every())
def test_every_call_gives_the_old_answer(release, family):
    assert_same_answers(release, family)


def test_the_replay_notices_an_answer_of_another_release():
    replay = ("-m", "tests.differential.replay", "1.15", "functions", ".*_standardization")
    code = (
        "import runpy, sys, tensorflow.compat.v1 as v1; v1.disable_v2_behavior(); "
        "sys.modules['tensorflow'] = v1; runpy.run_module(sys.argv.pop(1), run_name='__main__')"
    )
    done = forking.python("-c", code, *replay[1:], cwd=ROOT)
    assert done.returncode == 1
    assert "type: uint8[2,4,5,3] -> float32[2,4,5,3]" in done.stdout


@pytest.mark.parametrize("changed", [[1.0, 2.0, 3.001], [2.0, 1.0, 3.0], [1.0, 2.0, float("nan")]])
def test_a_summary_tells_arrays_apart(changed):
    old, new = (outcomes.entry(np.float32(each)) for each in ([1.0, 2.0, 3.0], changed))
    assert outcomes.differences({"": old}, {"": new})
    assert not outcomes.differences({"": old}, {"": old})


def test_each_accepted_difference_has_a_row_in_the_table_of_scan_and_the_docs():
    assert set(accepted.by_subject()) <= {change.subject for change in changes.CHANGES}


@pytest.mark.parametrize("release", COUNTED)
def test_the_docs_say_how_many_names_are_compared(release):
    compared = names.compared(release)
    row = f"| {release} | {sum(compared.values()):,} of {len(compared):,} |"
    assert row in (ROOT / "docs/legacy-code.md").read_text()
