"""What a baseline accepts, and what a wrong one says."""

import pytest

from estimator_kit import scan
from estimator_kit.scanning import baseline
from estimator_kit.scanning.findings import Finding, Place


def test_an_accepted_note_that_becomes_a_blocker_is_new(tmp_path):
    path, place = str(tmp_path / "b.json"), Place(str(tmp_path / "a.py"))
    note = Finding(place, "note", "missing", "tf.gone", "")
    baseline.write(path, [note], {place: "tf.gone"})
    blocker = note._replace(severity="blocker")
    assert baseline.compare(path, [blocker], {place: "tf.gone"}, [place.file]).new == [blocker]


def test_it_holds_in_another_checkout_and_for_a_part_of_it(tmp_path):
    def found(folder, name):
        return Finding(Place(str(tmp_path / folder / name)), "blocker", "missing", "tf.gone", "")

    (tmp_path / "one").mkdir()
    both = [found("one", "a.py"), found("one", "b.py")]
    baseline.write(str(tmp_path / "one/b.json"), both, {x.place: "" for x in both})
    (tmp_path / "one").rename(tmp_path / "two")
    moved = found("two", "a.py")
    path = str(tmp_path / "two/b.json")
    assert baseline.compare(path, [moved], {moved.place: ""}, [moved.place.file]) == (
        [],
        [moved],
        0,
    )


@pytest.mark.parametrize(
    ("content", "said"),
    [(None, "--write-baseline"), ("[]", "no baseline"), ('{"format": 2}', "Upgrade")],
)
def test_a_wrong_baseline_is_an_error(tmp_path, capsys, content, said):
    if content:
        (tmp_path / "b.json").write_text(content)
    assert scan.main([str(tmp_path), "--baseline", str(tmp_path / "b.json")]) == 2
    assert said in capsys.readouterr().err
