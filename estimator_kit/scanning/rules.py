"""Turns what the code uses, and what the installation answers, into findings."""

import re
from collections.abc import Iterator

from estimator_kit.compat.legacy import hints, redirect
from estimator_kit.compat.legacy.originals import wheels
from estimator_kit.scanning import changes, probe, python2
from estimator_kit.scanning.findings import BLOCKER, INSTALL_EXTRA, NOTE, Finding
from estimator_kit.scanning.probe import Answer
from estimator_kit.scanning.project import Project
from estimator_kit.scanning.sources import Source
from estimator_kit.scanning.uses import Name, Use

NEEDS_TF1 = "needs-tf1"

_NO_DEPS = "pip install --no-deps"
RELEASES = {
    "adanet": f"{_NO_DEPS} adanet==0.9.0",
    "bert": f"{_NO_DEPS} bert-tensorflow==1.0.1",
    "tensor2tensor": f"{_NO_DEPS} tensor2tensor==1.15.7",
    "tensorflow_addons": f"{_NO_DEPS} tensorflow-addons==0.23.0 'typeguard<3'",
    "tensorflow_hub": f"{_NO_DEPS} tensorflow-hub==0.15.0",
    "tensorflow_lattice": f"{_NO_DEPS} tensorflow-lattice==2.0.13",
    "tensorflow_ranking": f"{_NO_DEPS} tensorflow-ranking==0.5.5",
    "tf_slim": INSTALL_EXTRA,
}
_ITERATORS = ("make_one_shot_iterator", "make_initializable_iterator")
# Whose methods they are cannot be told, so these are only notes.
_METHODS = {
    "getchildren": "Element", "getiterator": "Element", "itemset": "numpy.ndarray",
    "newbyteorder": "numpy.ndarray", "tostring": "numpy.ndarray",
}  # fmt: skip


class Judge:
    def __init__(self, project: Project, tf1: bool) -> None:
        self._project, self._tf1 = project, tf1
        self._uses = {each.path: project.outside_names(each) for each in project.sources}
        every = (x for uses in self._uses.values() for use in uses for x in use.meanings)
        plain, of_1x = probe.ask(every)
        self._answers, self._others = (of_1x, plain) if tf1 else (plain, of_1x)
        self._assigned = {
            tuple(name.parts) for each in project.sources for name in project.uses(each).assigned
        }

    def findings(self, source: Source) -> Iterator[Finding]:
        yield from source.findings
        for use in self._uses[source.path]:
            # Where branches differ, one of them is meant for this installation.
            each = [list(self._of_name(source, use, name)) for name in use.meanings]
            yield from min(each, key=lambda found: [x.kind != "changed" for x in found])
        yield from self._of_python_2(source)
        yield from self._of_methods(source)

    def uses_tensorflow(self, source: Source) -> bool:
        names = (name for use in self._uses[source.path] for name in use.meanings)
        return any(name.parts[0] in probe.TENSORFLOW_PACKAGES for name in names)

    def _of_name(self, source: Source, use: Use, name: Name) -> Iterator[Finding]:
        answer, other = self._answers[name], self._others[name]
        if not answer.is_installed:
            if use.own_parts is None and not self._project.may_have(source, name.parts[0]):
                yield _not_installed(use, name.parts[0], answer)
            return
        if _fault(use, answer) and not self._tf1 and _gets_further(use, other, answer):
            if self._is_its_fault(use, name, answer):
                shown = _shown(name.parts[: answer.resolved + 1] if answer.error else name.parts)
                shown += "" if answer.error else f"({_unknown_keyword(use, answer)}=)"
                yield _found(use, NEEDS_TF1, shown, f"{shown} is TensorFlow 1.x's.", "Add --tf1.")
            answer = other
        if not _fault(use, answer):
            yield from _of_what_resolves(use, name, answer)
        elif self._is_its_fault(use, name, answer):
            yield _broken(use, name, answer, is_of_2x=self._tf1 and not _fault(use, other))

    def _is_its_fault(self, use: Use, name: Name, answer: Answer) -> bool:
        """An alias that fails is reported where it is made."""
        if not answer.error:
            return True
        is_written_here = (
            use.own_parts is None or len(name.parts) - answer.resolved <= use.own_parts
        )
        missing = tuple(name.parts[: answer.resolved + 1])
        is_hidden = name.parts[0] not in probe.TENSORFLOW_PACKAGES and missing[-1].startswith("_")
        return is_written_here and missing not in self._assigned and not is_hidden

    def _of_python_2(self, source: Source) -> Iterator[Finding]:
        uses = self._project.uses(source)
        for use in uses.unbound:
            name = use.meanings[0].member
            problem, fix = f"{name} is Python 2's.", f"Use {python2.BUILTINS[name]}."
            # An `import *` may have brought it.
            unsure = use._replace(is_guarded=use.is_guarded or bool(uses.stars))
            yield _found(unsure, "python2", name, problem, fix)

    def _of_methods(self, source: Source) -> Iterator[Finding]:
        for use in self._project.uses(source).on_values:
            name = use.meanings[0].member
            if name in python2.METHODS:
                problem = f"If this is a dict, {name} is Python 2's."
                yield Finding(
                    use.place, NOTE, "python2", name, problem, f"Use {python2.METHODS[name]}."
                )
            elif name in _METHODS:
                cure = hints.cure(f"'{_METHODS[name]}' object has no attribute '{name}'") or ""
                problem = f"If this is an {_METHODS[name].rpartition('.')[2]}, {name} may be gone."
                commands = (INSTALL_EXTRA,) * ("extra" in cure)
                yield Finding(use.place, NOTE, "changed", name, problem, cure, commands)
            elif name in _ITERATORS and not self._tf1:
                problem = f"Only a Dataset of TensorFlow 1.x has {name}."
                fix = "Add --tf1, unless it comes from tf.compat.v1.data."
                yield Finding(use.place, NOTE, NEEDS_TF1, name, problem, fix)


def _fault(use: Use, answer: Answer) -> str:
    return answer.error or _unknown_keyword(use, answer)


def _unknown_keyword(use: Use, answer: Answer) -> str:
    taken = answer.keywords
    return next((x for x in use.keywords if taken is not None and x not in taken), "")


def _gets_further(use: Use, one: Answer, other: Answer) -> bool:
    return not _fault(use, one) or (
        bool(other.error) and (not one.error or one.resolved > other.resolved)
    )


def _found(use: Use, kind: str, name: str, problem: str, fix: str, *commands: str) -> Finding:
    """Returns a blocker, unless the code is prepared for it."""
    if use.is_guarded:
        return Finding(use.place, NOTE, kind, name, f"{problem} The code seems prepared.", fix)
    return Finding(use.place, BLOCKER, kind, name, problem, fix, commands)


def _not_installed(use: Use, package: str, answer: Answer) -> Finding:
    if successor := python2.MODULES.get(package):
        return _found(use, "python2", package, f"{package} is Python 2's.", f"Use {successor}.")
    problem = f"{package} is not installed."
    if answer.advice:
        return _found(
            use, "needs-package", package, problem, answer.advice, *_commands(answer.advice)
        )
    # It may be meant for another machine, or for a part of the code that is not needed.
    commands = tuple(filter(None, [RELEASES.get(package)]))
    fix = f"This release is tested: {commands[0]}" if commands else ""
    return Finding(use.place, NOTE, "not-installed", package, problem, fix, commands)


def _broken(use: Use, name: Name, answer: Answer, is_of_2x: bool) -> Finding:
    shown = _shown(name.parts[: answer.resolved + 1] if answer.error else name.parts)
    if not answer.error:
        keyword = _unknown_keyword(use, answer)
        fix = f"It takes {', '.join(sorted(answer.keywords or ['nothing']))}."
        fix = "It does in TensorFlow 2, so leave out --tf1." if is_of_2x else fix
        return _found(use, "missing", f"{shown}({keyword}=)", f"{shown} takes no {keyword}.", fix)
    if is_of_2x:
        fix = "Leave out --tf1, or take it from tf.compat.v2."
        return _found(use, "needs-tf2", shown, f"{shown} is TensorFlow 2's.", fix)
    if wheels.COMMAND in answer.error:
        problem = f"{shown} needs TensorFlow 1.15's own tf.contrib, if that had it."
        fix = f"Run `{wheels.COMMAND}`, and scan again."
        return _found(use, "needs-contrib", shown, problem, fix, INSTALL_EXTRA, wheels.COMMAND)
    is_plain = re.search(
        "has no attribute|cannot import name|No module named '(tensorf|keras|nump)", answer.error
    )
    if commands := _commands(f"{answer.error}\n{answer.advice}"):
        return _found(use, "needs-package", shown, answer.error, answer.advice, *commands)
    problem = f"{shown} does not exist." if is_plain else answer.error
    return _found(use, "missing", shown, problem, answer.advice)


def _of_what_resolves(use: Use, name: Name, answer: Answer) -> Iterator[Finding]:
    shown = _shown(name.parts)
    if answer.refusal:
        # Importing it is harmless.
        harmless = use._replace(is_guarded=use.is_guarded or use.own_parts is None)
        finding = _found(harmless, "refused", shown, answer.refusal, hints.successor(shown))
        yield finding._replace(problem=answer.refusal)
    elif answer.may_be_refused:
        problem = f"{shown} may call what is refused. {answer.may_be_refused}"
        yield Finding(use.place, NOTE, "refused", shown, problem)
    if answer.home in (redirect.ORIGINAL, "tf_slim"):
        commands = (INSTALL_EXTRA, *[wheels.COMMAND] * (answer.home == redirect.ORIGINAL))
        yield Finding(use.place, "", "installed", shown, "", "", commands)
    if use.own_parts is not None:
        for change in changes.touched_by(".".join(name.parts), use.keywords):
            problem = f"{change.subject}: {change.difference}.".replace("`", "")
            yield Finding(use.place, NOTE, "changed", shown, problem)


def _commands(advice: str) -> tuple[str, ...]:
    return tuple(re.findall(r"(?m)pip install .*$", advice)[:1])


def _shown(parts: list[str]) -> str:
    return re.sub(r"^tensorflow\.", "tf.", re.sub(r"^numpy\.", "np.", ".".join(parts)))
