import itertools

import pytest

from estimator_kit.job.timetable import Timetable


def pauses(following, start, last):
    steps = itertools.accumulate(itertools.repeat(None), lambda x, _: following(x), initial=start)
    found = list(itertools.takewhile(lambda step: step < last, steps))
    return [*found[1:], following(found[-1])]


def test_saves_fall_on_each_interval_each_listed_step_each_evaluation_and_the_end():
    table = Timetable(last=23, save_every=10, listed=frozenset({3, 10, 99}), evaluate_every=8)
    assert pauses(table.next_save, 0, 23) == [3, 8, 10, 16, 20, 23]
    assert pauses(table.next_evaluation, 0, 23) == [8, 16, 23]


@pytest.mark.parametrize(("examples", "batch"), [(10, 4), (10, 3), (7, 7), (110, 100)])
def test_an_evaluation_ends_each_epoch_wherever_a_run_resumes(examples, batch):
    table = Timetable(last=40, save_every=99, listed=frozenset(), evaluate_every=examples / batch)
    ends = [x for x in range(1, 40) if x * batch // examples > (x - 1) * batch // examples]
    for start in range(40):
        assert pauses(table.next_evaluation, start, 40) == [x for x in (*ends, 40) if x > start]
