"""Goes through the calls of a script, and collects the verdicts on the whole job."""

import math
from collections.abc import Iterator

from estimator_kit.comparison.judging import calls, exports, inputs, lengths, steps, values
from estimator_kit.comparison.outcome import Call, Outcome, Side, described
from estimator_kit.comparison.verdicts import CRASHED, DIFFERS, Check, not_compared
from estimator_kit.contract.wording import counted

_OPEN_TO_CHANCE = {inputs.STARTING_WEIGHTS, *(f"{x}'s values" for x in inputs.NAMES.values())}


class Comparison:
    """The checks, training steps and notes that come from two sides. The constructor compares.

    `servers` is the old TensorFlow's run of the new exports. `again` is the new side's second.
    """

    def __init__(
        self,
        old: Side,
        new: Side,
        tolerance: float,
        servers: Side | None = None,
        again: Side | None = None,
    ) -> None:
        self.old, self.new = old.outcome, new.outcome
        self._tolerance, self._servers = tolerance, servers
        self._again = again.calls if again else {}
        self.checks: list[Check] = []
        self.steps: list[steps.Step] = []
        self.first_divergence: steps.Divergence | None = None
        self.notes: list[str] = []
        self.compared: list[int] = []
        """The numbers of the calls that both sides have measured."""
        pairs = zip(old.calls.values(), new.calls.values(), strict=False)
        for there, here in pairs:
            if there.facts["name"] == here.facts["name"]:
                number = there.facts["number"]
                self.checks += [x._replace(call=number) for x in self._judge_call(there, here)]
        self.checks += self._judge_endings()
        self.notes = list(dict.fromkeys(self.notes))

    @property
    def last_call_open_to_chance(self) -> int | None:
        """The last call with a difference that the script's own randomness might explain."""
        differing = (x for x in self.checks if x.verdict == DIFFERS)
        return max((x.call or 0 for x in differing if x.subject in _OPEN_TO_CHANCE), default=None)

    def _judge_call(self, old: Call, new: Call) -> Iterator[Check]:
        if "is_skipped" not in new.facts:
            return
        if old.facts["is_skipped"]:
            if faults := list(lengths.limits(old.facts, new.facts)):
                yield values.with_faults(lengths.SUBJECT, faults, "")
            return
        if calls.is_whole(old) and calls.is_whole(new):
            self.compared.append(old.facts["number"])
            yield from self._judge_measurements(old, new)
        yield from self._judge_errors(old, new)

    def _judge_measurements(self, old: Call, new: Call) -> Iterator[Check]:
        if old.facts["name"] == "export":
            yield from exports.export(old, new, self._tolerance)
            if "ops" in self.old and not self.old["stack"]["estimator_kit"]:
                yield exports.on_old_servers(old, new, self._servers, self._tolerance)
            return
        yield from calls.start(old, new, self._again.get(old.facts["number"]), self._tolerance)
        if old.facts["name"] == "train":
            training = steps.Training(old, new, self._tolerance, self._last_step())
            self.steps += training.steps
            self.first_divergence = self.first_divergence or training.first_divergence()
            yield from training.checks()
            if "saved" in old.facts and "saved" in new.facts:
                yield values.alike("Checkpoint", old.facts["saved"], new.facts["saved"])
        else:
            yield from calls.results(old, new, self._tolerance)
        self.notes += _notes_on(old, new)

    def _judge_errors(self, old: Call, new: Call) -> Iterator[Check]:
        """Judges an error that the script has caught. One that it has not is a crash."""
        there, here = old.facts.get("error"), new.facts.get("error")
        if (there and there == self.old.get("error")) or (here and here == self.new.get("error")):
            return
        if there and here and there[0] == here[0]:
            yield not_compared("Error", "error", f"Both sides raise {described(there)}")
        elif here:
            yield Check("Error", CRASHED, f"The new side raises {described(here)}")
        elif there:
            yield Check(
                "Error", CRASHED, f"The old side raises {described(there)}", gap="old-crash"
            )

    def _judge_endings(self) -> Iterator[Check]:
        """Yields the verdicts on the script as a whole."""
        old, new = self.old, self.new
        if "crash" in old:
            yield Check("Old side", CRASHED, old["crash"], gap="old-crash")
        if "crash" in new and not _is_the_same_crash(old, new):
            yield Check("New side", CRASHED, new["crash"])
        there, here = ([call["name"] for call in side["calls"]] for side in (old, new))
        if "crash" in old or "crash" in new:  # The calls that would have followed are unknown.
            shared = min(len(there), len(here))
            there, here = there[:shared], here[:shared]
        if there != here:
            pairs = enumerate(zip([*there, "nothing"], [*here, "nothing"], strict=False), 1)
            number, (a, b) = next((number, pair) for number, pair in pairs if pair[0] != pair[1])
            yield Check("Calls", DIFFERS, f"Call {number} is {a} there, and {b} here")
        skipped = [x for side in (old, new) for x in side["calls"] if x.get("is_skipped")]
        if unlike := {call["number"] for call in skipped if call["round"] == 1}:
            why = f"{len(unlike):,} skipped calls had another model or input than those measured"
            yield not_compared("Loop", "loop", why)
        if old.get("is_endless"):
            why = f"The script was still looping or waiting after {counted(len(there), 'call')}"
            yield not_compared("Loop", "loop", why)
        for line in old.get("branches", []):
            why = f"{line} depends on a metric, and the script got those of a barely trained model"
            yield not_compared("Branch", "branch", why)
        if old.get("has_forked_calls") or new.get("has_forked_calls"):
            yield not_compared("Forked process", "fork", "Its calls were not compared")
        if "other_training" in old:
            why = f"{old['other_training'] or 'The script'} takes gradients outside an Estimator"
            yield not_compared("Other training", "other-training", why)

    def _last_step(self) -> float:
        """Returns the global step that the whole script would reach, or infinity if unknown."""
        trainings = [call for call in self.old["calls"] if call["name"] == "train"]
        is_known = all(call["is_skipped"] or call.get("has_end") for call in trainings)
        if not is_known or self.old.get("is_endless") or "crash" in self.old:
            return math.inf
        return max(call["end"] for call in trainings)


def _is_the_same_crash(old: Outcome, new: Outcome) -> bool:
    """Returns whether both sides got equally far, and then raised the same kind of error."""
    if "error" not in old or "error" not in new or old["error"][0] != new["error"][0]:
        return False
    there, here = (["error" in call for call in side["calls"]] for side in (old, new))
    return there == here


def _notes_on(old: Call, new: Call) -> Iterator[str]:
    there, here = old.facts["draws"], new.facts["draws"]
    if there != here:
        yield (
            f"In {old.facts['name']}, the model_fns make other random ops, {len(there)} there and "
            f"{len(here)} here, so their numbers need not match."
        )
    if old.facts["has_seed"]:
        yield (
            "The script sets a seed, and both sides used that of the comparison instead. So this "
            "does not show that the script's own seed draws the numbers that it did."
        )
    if old.facts["strategy_replicas"] == 1:
        yield "Both sides ran without the script's distribution strategy, which has one replica."
