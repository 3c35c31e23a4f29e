"""Judges an export: its signatures, its assets, its answers, and whether old servers take it."""

from collections.abc import Iterator

from estimator_kit.comparison.judging import values
from estimator_kit.comparison.outcome import Call, Side, described
from estimator_kit.comparison.verdicts import DIFFERS, EQUAL, Check, not_compared
from estimator_kit.contract.wording import counted, listing

_ANSWERS, _OLD_SERVERS = "Answers", "On old servers"


def export(old: Call, new: Call, tolerance: float) -> Iterator[Check]:
    """Yields the verdicts on two exports, each as its own side serves it."""
    there, here = old.facts["signatures"], new.facts["signatures"]
    faults = list(values.on_one_side(there, here))
    for name in sorted(there.keys() & here.keys()):
        unlike = list(values.mismatches(there[name]["tensors"], here[name]["tensors"]))
        if there[name]["method"] != here[name]["method"]:
            unlike.append(f"it is {there[name]['method']} there, and {here[name]['method']} here")
        faults += [f"in {name}, {fault}" for fault in unlike]
    yield values.with_faults("Signatures", faults[:4], listing(there, 6))

    old_assets, new_assets = old.facts["assets"], new.facts["assets"]
    faults = list(values.on_one_side(old_assets, new_assets))
    if changed := [name for name, x in old_assets.items() if new_assets.get(name, x) != x]:
        faults.append(f"other content in {listing(changed, 3)}")
    yield values.with_faults("Assets", faults, counted(len(old_assets), "file"))

    yield from _unanswered(old)
    if check := _answers(_ANSWERS, old, new, tolerance):
        yield check


def on_old_servers(old: Call, new: Call, servers: Side | None, tolerance: float) -> Check:
    """Judges the new export as the old TensorFlow serves it, or without that by its ops alone."""
    served = servers.calls.get(old.facts["number"]) if servers else None
    unknown = [name for name in new.facts["unknown_ops"] if name not in old.facts["ops"]]
    if servers and (not served or "crash" in servers.outcome):
        check = Check(_OLD_SERVERS, DIFFERS, f"It crashes. {servers.outcome.get('crash')}")
    elif served and served.facts["load_error"] and not unknown:
        why = f"It needs ops that only the script loads. {described(served.facts['load_error'])}"
        check = not_compared(_OLD_SERVERS, "old-servers", why)
    elif served:
        check = _answers(_OLD_SERVERS, old, served, tolerance) or Check(
            _OLD_SERVERS, EQUAL, "It loads"
        )
    else:
        faults = [f"The old TensorFlow lacks {listing(unknown, 4)}"] if unknown else []
        check = values.with_faults(_OLD_SERVERS, faults, "The old TensorFlow had all its ops")
    return check if check.verdict == EQUAL else check._replace(gap="old-servers")


def _unanswered(old: Call) -> Iterator[Check]:
    answers = old.facts["answers"]
    if error := old.facts["load_error"]:
        yield not_compared(_ANSWERS, "answers", f"The old side cannot load it. {described(error)}")
    if for_a_tpu := [name for name, facts in answers.items() if facts.get("is_for_a_tpu")]:
        yield not_compared(_ANSWERS, "tpu-export", f"{listing(for_a_tpu, 3)} would run on a TPU")
    if refused := [name for name, facts in answers.items() if facts.get("error")]:
        facts = answers[refused[0]]
        requests = "the file's requests" if facts["is_from_the_file"] else "what was made up"
        why = (
            f"The old side's {listing(refused, 3)} refuses {requests}. Give others with --requests"
        )
        yield not_compared(_ANSWERS, "answers", f"{why}. {described(facts['error'])}")


def _answers(subject: str, old: Call, new: Call, tolerance: float) -> Check | None:
    """Returns the verdict on the requests that the old side has answered, if there are any."""
    if not old.facts["load_error"] and (error := new.facts["load_error"]):
        return Check(subject, DIFFERS, f"The new export does not load. {described(error)}")
    found: dict[str, values.Distance] = {}
    answered = []
    for name, facts in old.facts["answers"].items():
        own = new.facts["answers"].get(name)
        if "number" in facts and own:
            if own["error"]:
                return Check(subject, DIFFERS, f"{name} fails. {described(own['error'])}")
            group = f"answer-{facts['number']}"
            answers = old.arrays(group), new.arrays(group)
            found |= values.measured(*answers, tolerance, facts["noise"], f" of {name}")
            answered.append(facts["is_from_the_file"])
    if not answered:
        return None
    if all(answered) or not any(answered):
        requests = "the file's requests" if all(answered) else "made-up requests"
    else:
        requests = (
            f"the file's requests for {sum(answered)} of {counted(len(answered), 'signature')}"
        )
    return values.judged(subject, found, f"{counted(len(found), 'output')}, to {requests}")
