"""Modes, timetables, the best checkpoint, early stopping, hooks and summaries."""

import concurrent.futures
import json
import math
import shutil
import threading
from unittest import mock

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import estimator_kit as ek
import input_fns
import model_fns
from estimator_kit import UsageError, train
from estimator_kit.training.evaluation import continuous
from tests import support
from tests.training.support import (
    ON_BOTH,
    AtStep,
    counter,
    exported_weight,
    numbers,
    run,
    saved_steps,
)


def noted(into):
    return lambda step, metrics: into.append((step, metrics))


@ON_BOTH
def test_evaluations_land_on_their_steps_and_cover_all_the_data(tmp_path, device):
    seen = []
    result = run(tmp_path, counter(range(7)), after=noted(seen), eval_every_steps=2, **device)
    assert seen == [(step, {"loss": step, "accuracy": step, "x": 3.5}) for step in (2, 4, 6)]
    assert support.scalars(tmp_path / "eval", "accuracy") == [(2, 2), (4, 4), (6, 6)]
    assert (result.metrics, result.best, exported_weight(result)) == (seen[-1][1], None, 6)


@ON_BOTH
def test_an_own_input_goes_on_after_an_evaluation(tmp_path, device):
    seen = []

    def host_call(features):
        return lambda x: tf.py_func(lambda x: seen.extend(x.tolist()), [x], []), [features]

    run(tmp_path, counter(host_call=host_call), max_steps=4, eval_every_steps=2, **device)
    assert seen == list(range(8))


@pytest.mark.exhaustive
@ON_BOTH
def test_every_epoch_and_on_the_training_data_too(tmp_path, device):
    x = np.random.default_rng(0).normal(size=(10, 3)).astype("f")
    y, seen = x.argmax(axis=1), []
    model_fn = model_fns.model_fn_builder(
        lambda x, num_outputs: tf.layers.dense(x, num_outputs),
        model_fns.Classification(3),
        model_fns.optimizers.sgd(0.1),
    )
    noisy = lambda x, training: x + 100 if training else x  # noqa: E731
    result = ek.train_and_evaluate(
        model_fn,
        input_fns.input_fn_builder((x, y), training=True, preprocess=noisy),
        input_fns.input_fn_builder((x[:3], y[:3]), training=False),
        ek.Options(
            model_dir=tmp_path,
            num_epochs=3,
            eval_every_epochs=1,
            eval_on_train=True,
            train_batch_size=4,
            **device,
        ),
        after_evaluation=noted(seen),
    )
    assert [step for step, _ in seen] == [3, 5, 8]
    weights = support.checkpoint(tmp_path)
    hits = (x @ weights["dense/kernel"] + weights["dense/bias"]).argmax(axis=1) == y
    assert (result.metrics["examples"], result.metrics["train/examples"]) == (3, 10)
    assert result.metrics["train/accuracy"] == pytest.approx(hits.mean())
    for name, value in result.metrics.items():
        folder = "eval_train" if name.startswith("train/") else "eval"
        logged = support.scalars(tmp_path / folder, name.removeprefix("train/"))
        assert logged[-1] == (8, pytest.approx(value))


@ON_BOTH
def test_saves_at_intervals_and_listed_steps_and_keeps_a_few(tmp_path, device):
    options = {"save_checkpoints_steps": 3, "keep_checkpoints": 2, "mode": "train", **device}
    run(tmp_path, max_steps=10, save_at_steps="1,4,10", iterations_per_loop=2, **options)
    assert saved_steps(tmp_path) == [1, 4, 9, 10]
    assert [support.checkpoint(tmp_path / f"model.ckpt-{n}")["weight"] for n in (1, 4)] == [1, 4]
    run(tmp_path, max_steps=15, **options)
    assert saved_steps(tmp_path) == [1, 4, 10, 12, 15]
    with tf.Graph().as_default(), tf.Session() as session:
        saver = tf.train.import_meta_graph(str(tmp_path / "model.ckpt-15.meta"), clear_devices=True)
        assert "weight" in [variable.op.name for variable in tf.global_variables()]
        if not device:
            saver.restore(session, tf.train.latest_checkpoint(tmp_path))


def test_a_copied_run_leaves_the_original_alone(tmp_path):
    first, copy = tmp_path / "first", tmp_path / "copy"
    run(first, mode="train", save_checkpoints_steps=2, keep_checkpoints=0)
    paths = [str(first / f"model.ckpt-{step}") for step in (2, 4, 6)]
    tf.train.update_checkpoint_state(str(first), paths[-1], paths)  # Absolute, as 1.x wrote them.
    shutil.copytree(first, copy)
    run(copy, mode="train", max_steps=8, keep_checkpoints=1)
    assert (saved_steps(first), saved_steps(copy)) == ([2, 4, 6], [8])


@ON_BOTH
def test_the_best_stays_and_is_exported_across_restarts(tmp_path, device):
    model_fn = counter([0, 0.5, 0.85, 0.79, math.nan, 0.85, 0.1])
    options = {"eval_every_steps": 1, "keep_checkpoints": 1, **device}
    run(tmp_path, model_fn, max_steps=2, best_metric="accuracy", **options)
    run(tmp_path, model_fn, max_steps=3, **options)  # Leaving the flag out must not cost it.
    result = run(tmp_path, model_fn, best_metric="accuracy", **options)
    assert result.best["global_step"] == 2
    assert result.best["metrics"]["accuracy"] == pytest.approx(0.85)
    assert (result.global_step, exported_weight(result), saved_steps(tmp_path)) == (6, 2, [2, 6])
    assert json.loads((tmp_path / "result.json").read_text())["best"] == result.best


def test_the_direction_and_a_damaged_best(tmp_path, caplog):
    model_fn = counter([0, 3, 1, 2, 4])
    options = {"best_metric": "accuracy", "best_direction": "min", "max_steps": 4}
    assert run(tmp_path, model_fn, eval_every_steps=1, **options).best["global_step"] == 2
    del options["best_direction"]  # It is remembered.
    (tmp_path / "model.ckpt-2.data-00000-of-00001").write_bytes(b"")
    assert exported_weight(run(tmp_path, model_fn, mode="export", **options)) == 3
    assert "model.ckpt-2, is damaged" in caplog.text


@ON_BOTH
def test_early_stopping_counts_across_restarts(tmp_path, device, capsys):
    model_fn = counter([9, 3, 2, 2, 2, 1, 0])
    options = {"eval_every_steps": 1, "early_stopping_patience": 2, **device}
    assert run(tmp_path, model_fn, max_steps=3, **options).global_step == 3
    assert run(tmp_path, model_fn, **options).global_step == 4
    assert "Stopping early at step 4: loss has not improved for 2" in capsys.readouterr().out
    assert run(tmp_path, model_fn, **options).global_step == 4
    assert "stopped early at step 4 of 6" in capsys.readouterr().out


def test_a_small_gain_is_a_new_best_but_no_reason_to_go_on(tmp_path):
    result = run(
        tmp_path,
        counter([0, 1, 1.1, 1.2, 5]),
        eval_every_steps=1,
        best_metric="accuracy",
        early_stopping_patience=2,
        early_stopping_min_delta=0.5,
    )
    assert (result.global_step, result.best["global_step"]) == (3, 3)


@ON_BOTH
def test_a_misspelt_metric_is_refused_before_training(tmp_path, device):
    with pytest.raises(UsageError, match=r"no metric 'accuracies' .* one of accuracy, loss, x\.$"):
        run(tmp_path / "run", best_metric="accuracies", **device)
    assert not list(tmp_path.iterdir())


@ON_BOTH
def test_the_modes_one_after_another(tmp_path, device, capsys):
    model_fn = counter(range(7))
    for mode in ("eval", "export"):
        with pytest.raises(UsageError, match=r"no checkpoint in .* random weights"):
            run(tmp_path, model_fn, mode=mode, **device)
    trained = run(tmp_path, model_fn, mode="train", save_checkpoints_steps=2, **device)
    assert (trained.metrics, (tmp_path / "eval").exists()) == ({}, False)
    assert run(tmp_path, model_fn, mode="eval", checkpoint="4", **device).metrics["accuracy"] == 4
    evaluated = run(tmp_path, model_fn, train_fn=None, mode="eval", max_steps=99, **device)
    assert (evaluated.global_step, evaluated.export_dir) == (6, trained.export_dir)
    exported = run(tmp_path, model_fn, mode="export", checkpoint="2", **device)
    assert (exported_weight(exported), exported.metrics["accuracy"]) == (2, 6)
    assert int(exported.export_dir.rpartition("/")[2]) > int(trained.export_dir.rpartition("/")[2])
    assert not (tmp_path / "evaluations.json").exists()
    with pytest.raises(UsageError, match=r"has no step 3\. It has 2, 4, 6"):
        run(tmp_path, model_fn, mode="eval", checkpoint="3")


@ON_BOTH
def test_an_evaluator_follows_a_trainer_protects_the_best_and_stops_it(tmp_path, device):
    model_fn, seen, has_judged = counter([0, 1, 5, 4, 3, 9, 9]), [], threading.Event()
    options = {"best_metric": "accuracy", "early_stopping_patience": 2, "max_steps": 50, **device}

    def wait_for_the_evaluator(context):
        step = context.session.run(tf.train.get_global_step())
        history = tmp_path / "evaluations.json"
        while step > 1 and not has_judged.is_set():
            if history.exists() and f'"global_step": {step - 1},' in history.read_text():
                return
            has_judged.wait(0.05)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        follower = pool.submit(
            run, tmp_path, model_fn, after=noted(seen), mode="continuous_eval", **options
        )
        follower.add_done_callback(lambda _: has_judged.set())
        hooks = [AtStep(range(50), wait_for_the_evaluator)]
        trained = run(
            tmp_path,
            model_fn,
            hooks=hooks,
            mode="train",
            eval_every_steps=1,
            keep_checkpoints=1,
            **options,
        )
    assert [step for step, _ in seen] == [1, 2, 3, 4]
    assert (trained.global_step, saved_steps(tmp_path)) == (5, [2, 5])
    assert exported_weight(trained) == exported_weight(follower.result()) == 2


def test_an_evaluator_catches_up_skips_damage_and_gives_up_waiting(tmp_path, caplog, capsys):
    seen = []
    run(tmp_path, mode="train", save_checkpoints_steps=2)
    (tmp_path / "model.ckpt-4.index").write_bytes(b"")
    (tmp_path / "checkpoint").unlink()
    for last in (6, 9):
        run(tmp_path, after=noted(seen), mode="continuous_eval", max_steps=last, eval_timeout=0)
        assert ("No new checkpoint" in capsys.readouterr().out) == (last == 9)
    assert [step for step, _ in seen] == [2, 6]
    assert "model.ckpt-4, which is damaged" in caplog.text


@ON_BOTH
def test_each_step_is_logged_with_its_speed(tmp_path, device, capsys):
    run(tmp_path, mode="train", max_steps=4, log_every_steps=1, **device)
    lines = [x for x in capsys.readouterr().out.splitlines() if x.startswith("step")]
    assert [line.partition(" (")[0] for line in lines] == [
        f"step {n}/4: loss {n}" for n in range(1, 5)
    ]
    assert support.scalars(tmp_path, "loss") == [(n, n) for n in range(1, 5)]
    examples, steps = (
        np.array(support.scalars(tmp_path, f"{x}/sec")) for x in ("examples", "global_step")
    )
    np.testing.assert_allclose(examples, steps * [1, 2], rtol=1e-6)
    assert examples[:, 0].tolist() == [1, 2, 3, 4]


def test_a_model_fns_own_summaries_saver_hook_and_listeners(tmp_path, caplog):
    saved = []

    class Listener(tf.train.CheckpointSaverListener):
        def after_save(self, session, step):
            saved.append(step)
            return step == 4

    def hooks(features):
        tf.summary.scalar("mine", 7)
        return [tf.train.CheckpointSaverHook(str(tmp_path), save_steps=1, listeners=[Listener()])]

    run(tmp_path, counter(training_hooks=hooks), mode="train", save_checkpoints_steps=2)
    assert saved == saved_steps(tmp_path) == [2, 4]
    assert support.scalars(tmp_path, "mine") == [(1, 7)]
    assert "replaces your CheckpointSaverHook" in caplog.text


@ON_BOTH
def test_a_hook_can_stop_training_and_the_callable_runs_eagerly(tmp_path, device):
    hook, doubled = AtStep([4], lambda context: context.request_stop()), []

    def after(step, metrics):
        variable = tf.Variable(step)
        doubled.append(tf.function(lambda: 2 * variable)().numpy())

    result = run(
        tmp_path, hooks=[hook], after=after, eval_every_steps=3, iterations_per_loop=1, **device
    )
    assert (hook.seen, doubled, exported_weight(result)) == ([1, 2, 3, 4], [6, 8], 4)


@ON_BOTH
def test_a_trace_holds_the_steps_asked_for(tmp_path, device, capsys):
    hook = AtStep([], None)
    run(tmp_path, hooks=[hook], mode="train", profile_steps="3,4", **device)
    assert {2, 4} < set(hook.seen)
    assert "Wrote a trace of steps 3 to 4" in capsys.readouterr().out
    (trace,) = tmp_path.glob("plugins/profile/*/*.xplane.pb")
    assert b"AssignAddVariableOp" in trace.read_bytes()


@ON_BOTH
def test_an_own_loss_is_over_all_replicas_and_own_log_lines_show(tmp_path, device, caplog):
    def model_fn(features, mode):
        tf.logging.info("mine")
        step = tf.train.get_global_step().assign_add(1) if mode == "train" else None
        return tf.estimator.tpu.TPUEstimatorSpec(
            mode, {"x": features}, tf.reduce_mean(features), step
        )

    hook = tf.train.LoggingTensorHook({"at": "global_step/Read/ReadVariableOp"}, at_end=True)
    caplog.clear()  # The first such hook of a process draws a notice of deprecation.
    result = run(tmp_path, model_fn, hooks=[hook], max_steps=1, log_every_steps=1, **device)
    assert set(caplog.messages) == {"mine", "at = 1"}
    assert (result.metrics["loss"], support.scalars(tmp_path, "loss")) == (3.5, [(1, 0.5)])


def test_an_evaluation_of_nothing_is_no_score(tmp_path):
    def nothing(params):
        return numbers(params, "eval").filter(lambda _: False)

    options = ek.Options(model_dir=tmp_path, max_steps=1, best_metric="loss")
    with pytest.raises(UsageError, match="evaluation input has no batch"):
        ek.train_and_evaluate(counter(), numbers, nothing, options)
    assert not (tmp_path / "evaluations.json").exists()


def test_a_finished_run_deletes_nothing(tmp_path):
    run(tmp_path, mode="train", save_checkpoints_steps=2)
    run(tmp_path, keep_checkpoints=1)
    assert saved_steps(tmp_path) == [2, 4, 6]


def test_an_evaluator_started_first_takes_the_trainers_settings(tmp_path, monkeypatch):
    def start_the_trainer(seconds):
        flags = ["--mode=train", "--model=mlp", "--max-steps=2", "--limit=32"]
        assert train.main([f"--model-dir={tmp_path}", *flags]) == 0

    monkeypatch.setattr(continuous, "time", mock.Mock(sleep=start_the_trainer, monotonic=lambda: 0))
    assert train.main([f"--model-dir={tmp_path}", "--mode=continuous_eval"]) == 0
    assert support.scalars(tmp_path / "eval", "examples") == [(2, 32)]


CALLBACKS = """
import tensorflow.compat.v1 as tf
calls = []
class Ending(tf.train.SessionRunHook):
    def end(self, session):
        calls.append("end")
def several(params):
    calls.append(params["max_steps"])
    return [Ending(), Ending()]
def note(step, metrics):
    calls.append((step, metrics["examples"]))
"""


NAMED_HOOK, SCORED = AtStep([], None), []


def note_score(step, metrics):
    SCORED.append(("named", step))


def test_hooks_and_functions_that_options_name_run_after_those_handed_over(tmp_path):
    named = {"hooks": f"{__name__}:NAMED_HOOK", "after_evaluation": f"{__name__}:note_score"}
    options = ek.Options(model_dir=tmp_path, train_batch_size=2, max_steps=2, **named)
    after = lambda step, _: SCORED.append(("given", step))  # noqa: E731
    ek.train_and_evaluate(counter(), numbers, numbers, options, after_evaluation=after)
    assert (NAMED_HOOK.seen, SCORED) == ([1, 2], [("given", 2), ("named", 2)])


def test_from_flags_the_modes_need_only_the_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "callbacks.py").write_text(CALLBACKS)
    for name, labels in (("train", [0, 1, 2, 3]), ("test", [0, 1, 0])):
        np.savez(name, x=np.float32(labels)[:, None], y=labels)
    flags = [
        "--train-data=train.npz",
        "--num-epochs=8",
        "--hooks=callbacks:Ending,callbacks:several",
    ]
    assert train.main(["--model-dir=run", *flags, "--after-evaluation=callbacks:note"]) == 0
    assert train.main(["--model-dir=run", "--mode=export"]) == 0
    (tmp_path / "train.npz").unlink()
    assert train.main(["--model-dir=run", "--mode=eval", "--eval-data=test.npz"]) == 0
    assert __import__("callbacks").calls == [None, "end", "end", "end", (2, 3)]
    assert len(list(tmp_path.glob("run/export/*"))) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "predict"}, "Use one of train, train_and_eval, eval"),
        ({"early_stopping_patience": 2}, "needs --eval-every-steps"),
        ({"best_metric": "accuracy", "eval_steps": 0}, "--best-metric needs evaluations"),
        ({"best_metric": "x"}, "does not tell which way is better"),
        ({"best_direction": "max"}, "needs --best-metric"),
        ({"save_at_steps": "1,x"}, "takes whole numbers from 1 up"),
        ({"profile_steps": "9,2"}, "the first step and the last"),
        ({"checkpoint": "best"}, "give --init-checkpoint"),
        ({"init_exclude": "x"}, "needs --init-checkpoint"),
        ({"eval_every_epochs": 1}, "Epochs need the number of examples"),
        ({"eval_on_train": True}, "numbers never ends"),
        ({"export_files": "nowhere.txt"}, "nowhere.txt is not a file"),
        ({"hooks": [print]}, "is no hook"),
        ({"after": lambda: None}, "should take the step and the metrics"),
    ],
)
def test_mistakes(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        run(tmp_path / "a/run", train_fn=numbers, **options)
    assert not list(tmp_path.iterdir())
