"""An evaluator and a trainer in two processes, with their steps in the worst order."""

import pytest

from estimator_kit.storage import checkpoints
from estimator_kit.training import conclusion
from tests.training.support import counter, exported_weight, run

SCORES = counter([9, 5, 1, 4, 3])
OPTIONS = {"max_steps": 4, "save_checkpoints_steps": 1, "best_metric": "loss"}


@pytest.mark.parametrize("suffix", ["*", "data*"])
def test_a_checkpoint_that_is_pruned_after_its_check_is_skipped(
    tmp_path, monkeypatch, caplog, suffix
):
    run(tmp_path, SCORES, mode="train", **OPTIONS)
    verify = checkpoints.verify

    def and_then_prune(path):
        found = verify(path)
        for each in tmp_path.glob(f"model.ckpt-1.{suffix}"):
            each.unlink()
        return found

    monkeypatch.setattr(checkpoints, "verify", and_then_prune)
    result = run(tmp_path, SCORES, mode="continuous_eval", **OPTIONS)
    assert (result.best["global_step"], result.metrics["loss"]) == (2, 3)
    assert "model.ckpt-1, which is damaged or gone" in caplog.text


@pytest.fixture
def half_scored(tmp_path):
    run(tmp_path, SCORES, eval_every_steps=1, **OPTIONS | {"max_steps": 3})
    return tmp_path


def test_nothing_is_the_best_while_the_last_is_unscored(half_scored, caplog):
    for mode in ("train", "export"):
        caplog.clear()
        result = run(half_scored, SCORES, mode=mode, **OPTIONS)
        assert (result.best, exported_weight(result)) == (None, 4)
        assert "of step 4, has no score, so the best is not known. Step 2 leads" in caplog.text
    result = run(half_scored, SCORES, mode="export", checkpoint="best", **OPTIONS)
    assert (result.best, exported_weight(result)) == (None, 2)
    result = run(half_scored, SCORES, mode="continuous_eval", **OPTIONS)
    assert (result.best["global_step"], exported_weight(result)) == (2, 2)


def test_the_newest_export_is_the_best_if_the_evaluator_overtakes_the_trainer(
    half_scored, monkeypatch
):
    export = conclusion.export.write

    def overtaken(*arguments):
        monkeypatch.undo()
        run(half_scored, SCORES, mode="continuous_eval", **OPTIONS)
        return export(*arguments)

    monkeypatch.setattr(conclusion.export, "write", overtaken)
    result = run(half_scored, SCORES, mode="train", **OPTIONS)
    assert (result.best["global_step"], exported_weight(result)) == (2, 2)
    assert result.export_dir == str(max((half_scored / "export").iterdir()))
