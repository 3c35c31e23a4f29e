"""Runs the processes that a request needs, and has their measurements judged."""

import pathlib
import sys

from estimator_kit.comparison import recording, sides
from estimator_kit.comparison.judging.job import Comparison
from estimator_kit.comparison.outcome import Side, described
from estimator_kit.comparison.request import CompareRequest
from estimator_kit.compat.compare import record
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing


def compare(request: CompareRequest, scratch: pathlib.Path) -> Comparison:
    """Returns the comparison that was asked for. It keeps no hold on `scratch`.

    Raises UsageError if the old side gives nothing to compare with.
    """
    runner = sides.Runner(request, scratch)
    if request.exports:
        return _compare_exports(runner)
    old = _old_side(runner, scratch)
    if old.outcome.get("stack", {}).get("python", "").startswith("2."):
        runner.request = runner.request._replace(python2=True)
    _say("Running the new side")
    new = runner.run("new", None, request.tpu)
    servers = None
    if request.old_python and (exports := _exports_of(new)):
        _say("Serving the new exports on the old TensorFlow")
        servers = runner.run("servers", request.old_python, exports=exports)
    comparison = Comparison(old, new, request.tolerance, servers)
    if last_call := comparison.last_call_open_to_chance:
        _say("Running the new side again, to tell a difference from chance")
        again = runner.run("again", None, request.tpu, last_call=last_call)
        comparison = Comparison(old, new, request.tolerance, servers, again)
    return comparison


def _old_side(runner: sides.Runner, scratch: pathlib.Path) -> Side:
    """Runs the old side or reads its recording, and tells the runner what follows from it."""
    request = runner.request
    if request.against:
        old, runner.request = recording.load(request, scratch / sides.OLD)
        return old
    _say("Running the old side")
    old = runner.run(sides.OLD, request.old_python)
    _check_old_side(old, request)
    if request.old_python and not request.release:
        release = written_for.from_version(old.outcome["stack"]["tensorflow"])
        runner.request = request._replace(release=release)
    if request.record:
        recording.save(old, runner.request)
    return old


def _check_old_side(old: Side, request: CompareRequest) -> None:
    """Raises UsageError unless the old side has measured something, on a TPU if one is named."""
    where = f"under {request.old_python}" if request.old_python else "on the CPU"
    calls = old.outcome["calls"]
    has_results = any("error" not in call or "has_end" in call for call in calls)
    if "crash" in old.outcome and not has_results:
        raise UsageError(f"The script crashed {where}. {old.outcome['crash']}")
    if calls and not has_results:
        raise UsageError(
            f"The script's {calls[0]['name']} fails {where}. {described(calls[0]['error'])}"
        )
    if not calls and old.outcome.get("has_forked_calls"):
        raise UsageError(
            "The script calls its Estimator only in a forked process, which compare cannot follow. "
            "Give it a script that makes the same calls itself."
        )
    if not calls and old.outcome.get("is_endless"):
        raise UsageError(
            f"The script only waited {where}, for {request.patience:g} s (--patience). If it waits "
            "for a checkpoint, give it a model directory that has one."
        )
    if not calls:
        raise UsageError(
            f"The script ran to its end {where}, and called no Estimator. Give it the arguments "
            "that make it train, evaluate, predict or export."
        )
    _check_requests(old, request)
    if request.tpu and not any(call.get("cores") for call in calls):
        raise UsageError(
            f"--tpu needs a TPUEstimator with use_tpu=True, and the script's "
            f"{calls[0]['estimator']} uses no TPU. Give the script its own flag for one, such as "
            "--use_tpu."
        )


def _check_requests(old: Side, request: CompareRequest) -> None:
    """Raises UsageError if `--requests` names a file of which nothing was used."""
    exports = [call for call in old.outcome["calls"] if "answers" in call]
    answers = [facts for call in exports for facts in call["answers"].values()]
    if request.requests and not any(facts.get("is_from_the_file") for facts in answers):
        signatures = [item for call in exports[:1] for item in call["signatures"].items()]
        inputs = [
            f"{name} has {listing(x for x in signature['tensors'] if x.startswith('input'))}"
            for name, signature in signatures
        ]
        found = "; ".join(inputs) or "the script exports nothing"
        raise UsageError(f"--requests: {request.requests} fits no signature: {found}.")


def _exports_of(side: Side) -> list[tuple[int, str]]:
    """Returns the number and the folder of each export that a side has made."""
    folders = ((number, side.folder / record.file_of(number, "export")) for number in side.calls)
    return [(number, str(folder)) for number, folder in folders if folder.exists()]


def _compare_exports(runner: sides.Runner) -> Comparison:
    request = runner.request
    old_export, new_export = request.exports
    _say("Serving the old export")
    old = runner.run(sides.OLD, request.old_python, exports=[(1, old_export)])
    if "crash" in old.outcome:
        raise UsageError(f"Cannot read {old_export}. {old.outcome['crash']}")
    if error := old.calls[1].facts["load_error"]:
        raise UsageError(f"The servers' TensorFlow cannot load {old_export}. {described(error)}")
    _check_requests(old, request)
    _say("Serving the new export")
    new = runner.run("new", request.old_python, exports=[(1, new_export)])
    return Comparison(old, new, request.tolerance)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
