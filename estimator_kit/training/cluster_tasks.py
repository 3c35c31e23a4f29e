"""What a cluster's workers, parameter servers and evaluator do. None of them writes a model."""

import contextlib
import dataclasses
import functools

import tensorflow as tf

from estimator_kit.compat.driver.program import Program
from estimator_kit.config import file
from estimator_kit.config.options import Options
from estimator_kit.console import say
from estimator_kit.contract.errors import Dismissed, UsageError
from estimator_kit.devices.ports import SILENCE_SECONDS
from estimator_kit.distribution import peer
from estimator_kit.distribution.layout import Layout
from estimator_kit.distribution.member import Member
from estimator_kit.filesystem import files
from estimator_kit.job import same_data
from estimator_kit.job.job import Assemble, Job
from estimator_kit.process import signal_listeners
from estimator_kit.storage import checkpoints
from estimator_kit.supervision.signals import Signals
from estimator_kit.supervision.watchdog import Watchdog
from estimator_kit.topology.cluster import EVALUATOR
from estimator_kit.topology.patience import Patience
from estimator_kit.training import modes, result
from estimator_kit.training.evaluation import continuous
from estimator_kit.training.evaluation.history import History
from estimator_kit.training.evaluation.scorer import Scorer
from estimator_kit.training.loop.progress import Progress
from estimator_kit.training.session.stepper import InputEnded, Stepper
from estimator_kit.training.setup import Setup

_AFTER_TRAINING = (peer.SAVING, peer.TRAINED)
_WITH_WORK_TO_SAVE = (peer.TRAINING, peer.PAUSED, peer.SAVING)
_LAST_SECONDS = 10.0
"""How long a task that has been told to stop waits for a silent chief."""


def run(options: Options, layout: Layout, assemble: Assemble) -> None:
    """Does this task's part in training.

    Returns when the chief is done, and raises if the chief has failed or is gone.
    """
    assert layout.cluster
    task = layout.cluster.task
    patience = Patience(options.stall_timeout, _LAST_SECONDS)
    with (
        contextlib.suppress(Dismissed),
        signal_listeners.listening(patience.note_signal),
        Member(layout, options.peer_timeout, patience).joined() as member,
    ):
        if task == EVALUATOR:
            job = assemble(dataclasses.replace(options, mode="continuous_eval", eval_timeout=None))
            _evaluate(member, Setup(job, Layout()), layout.cluster.lists_evaluator)
        elif task.kind == "ps":
            _serve_parameters(member)
        else:
            _work(member, Setup(_as_worker_job(assemble(options)), layout))
    say(f"Training is over for {task}")


def _as_worker_job(job: Job) -> Job:
    """Returns the job without its evaluation, export and stall timeout.

    Files to export need not be on this machine, and the chief watches for a stall.
    """
    options = dataclasses.replace(job.options, mode="train", export_files=None, stall_timeout=0)
    return dataclasses.replace(job, eval_input_fn=None, options=options)


def _check_data(member: Member, setup: Setup) -> None:
    own = same_data.describe_data(setup.job)
    same_data.check_same_data({"the chief": member.chiefs_data(), "this task": own})


def _serve_parameters(member: Member) -> None:
    watchdog = Watchdog(None)
    signals = Signals(watchdog)
    with signals.handled(), watchdog.running(), signals.deferred():
        _stay_until_chief_has_saved(member, signals)


def _stay_until_chief_has_saved(member: Member, signals: Signals) -> None:
    """Waits for the job's end or a signal. After a signal, it gives the chief time to save."""
    member.wait_until(lambda: signals.received)
    member.announce(peer.INTERRUPTED)
    member.wait_until(lambda: member.chief_state not in _WITH_WORK_TO_SAVE, 2 * SILENCE_SECONDS)


def _work(member: Member, setup: Setup) -> None:
    """Builds the training graph once the chief does, takes steps, and waits for the end."""
    signals = Signals(setup.watchdog)
    say(setup.describe())
    with setup.supervised(signals, member):
        member.wait_until(lambda: member.chief_state not in ("", peer.HERE))
        if member.chief_state not in _AFTER_TRAINING:
            _check_data(member, setup)
            progress = Progress(setup.timetable.last, setup.job.options)
            with progress.shown():
                take_steps = functools.partial(_take_steps, member, setup, signals, progress)
                setup.train(setup.train_fn_like(member.chiefs_fitted_state), take_steps)
        member.wait_until(lambda: False)  # It raises Dismissed when the chief is done.


def _take_steps(
    member: Member, setup: Setup, signals: Signals, progress: Progress, program: Program
) -> None:
    """Trains in a session on the chief's variables, for as long as the chief wants."""
    program.skip_initialization()
    stepper = Stepper(program)
    is_synchronous = bool(program.agreement)
    # Workers find each other's collectives only if they all run the same ones.
    fetches = [tf.compat.v1.train.get_global_step().read_value(), program.results]
    fetches += progress.scalars.values()
    if not is_synchronous:
        member.wait_until(lambda: member.chief_state != peer.BUILDING)
    step, steps = 0, 0

    def wants_more() -> bool:
        if is_synchronous:
            if signals.received:
                member.announce(peer.INTERRUPTED)
            return not stepper.should_stop()
        member.wait_until(lambda: member.chief_state != peer.PAUSED or signals.received)
        is_over = member.chief_state != peer.TRAINING or step + 1 >= setup.timetable.last
        return not (is_over or signals.received or stepper.should_stop())

    with signals.deferred():
        with stepper.opened(None, [setup.watchdog], []):
            member.announce(peer.TRAINING)
            try:
                while stepper.all_continue(wants_more()):
                    step = int(stepper.train(fetches)[0])
                    steps += 1
                member.announce(peer.INTERRUPTED if signals.received else peer.TRAINED)
            except InputEnded:
                member.announce(peer.OUT_OF_INPUT)
        say(f"Took {steps} {'step' if steps == 1 else 'steps'}")
        if is_synchronous:  # The others may still be reading from this one.
            _stay_until_chief_has_saved(member, signals)


def _evaluate(member: Member, setup: Setup, is_awaited: bool) -> None:
    """Scores the chief's checkpoints. `is_awaited` says that the cluster lists an evaluator."""
    assert setup.evaluator
    options, timetable = setup.job.options, setup.timetable
    scorer = Scorer(setup.evaluator, options, setup.job.after_evaluation)

    def is_over() -> bool:
        member.check()
        return member.chief_state == peer.TRAINED or not member.has_the_evaluations

    def next_due(done: int) -> int:
        """Returns the next step to score.

        Early stopping counts evaluations, so they must be as far apart as without an evaluator.
        """
        return timetable.next_evaluation(done) if timetable.evaluate_every else done + 1

    if not is_awaited and not member.chief_state and _has_ended(options, timetable.last):
        return  # The chief may have come and gone.
    say(setup.describe())
    with setup.supervised(Signals(setup.watchdog), member):
        member.wait_until(
            lambda: member.has_the_evaluations and member.chief_state != peer.BUILDING
        )
        _check_data(member, setup)
        if file.NAME not in files.names_in(options.model_dir):
            raise UsageError(
                f"The chief's files are not in {options.model_dir}. An evaluator needs a "
                "--model-dir that both can see, such as a bucket."
            )
        with modes.locked(setup.job, evaluates=True):
            scorer.resume_at(max(checkpoints.on_disk(options.model_dir), default=None))
            continuous.follow(scorer, options, timetable.last, is_over, next_due)


def _has_ended(options: Options, last_step: int) -> bool:
    """Returns whether the stored result is that of the last step, or of an early stop."""
    earlier = result.earlier(options.model_dir)
    if not earlier:
        return False
    step = earlier.global_step
    return step >= last_step or bool(History(options.model_dir, options, step).reason_to_stop())
