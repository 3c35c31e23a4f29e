"""Turns what the code uses, and what the installation answers, into findings."""

import pathlib
import re
from collections.abc import Iterator

from estimator_kit.compat.legacy import hints, redirect
from estimator_kit.compat.legacy.originals import wheels
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.scanning import changes, probe, python2
from estimator_kit.scanning.findings import BLOCKER, INSTALL_EXTRA, NOTE, UNLISTED, Finding
from estimator_kit.scanning.names import Name, Use
from estimator_kit.scanning.probe import Answer
from estimator_kit.scanning.project import Project
from estimator_kit.scanning.sources import ParsedFile

NEEDS_TF1 = "needs-tf1"
NEEDS_RELEASE = "needs-release"

_NO_DEPS = "pip install --no-deps"
# The command that installs the tested release of each package.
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
# What another machine needs for names that are installed here.
_SETUP_BY_HOME = {redirect.ORIGINAL: (INSTALL_EXTRA, wheels.COMMAND), "tf_slim": (INSTALL_EXTRA,)}
_REPLACED_OPTIMIZER = (
    r"(tensorflow(\.compat\.v2)?(\.keras)?|keras)\.optimizers\.(Ada(delta|grad|m|max)|Ftrl|Nadam"
    r"|RMSprop|SGD)"
)
_LOOKUP = r".*\.experimental\.preprocessing\.(Integer|String)Lookup"
_ITERATORS = ("make_one_shot_iterator", "make_initializable_iterator")
# Methods that are gone from these classes. A scan cannot tell a value's class, so they give notes.
_METHODS = {
    "getchildren": "Element", "getiterator": "Element", "tostring": "numpy.ndarray",
}  # fmt: skip


class Judge:
    """Makes the findings for a project's files. The constructor asks the probe about all names."""

    def __init__(self, project: Project, release: str | None) -> None:
        tf1 = release == written_for.TF1
        self._project, self._tf1 = project, tf1
        self._uses = {each.path: project.outside_names(each) for each in project.sources}
        every = (x for uses in self._uses.values() for use in uses for x in use.meanings)
        plain, with_tf1 = probe.ask(every, release, self._files_with_keras())
        self._answers, self._other_mode_answers = (with_tf1, plain) if tf1 else (plain, with_tf1)
        self._assigned = {
            tuple(name.parts) for each in project.sources for name in project.uses(each).assigned
        }

    def findings(self, source: ParsedFile) -> Iterator[Finding]:
        """Yields all findings in one file."""
        yield from source.findings
        for use in self._uses[source.path]:
            # Where branches bind a variable differently, the one that fares best is taken to be
            # meant for this installation.
            by_meaning = [list(self._check_name(source, use, name)) for name in use.meanings]
            yield from min(by_meaning, key=lambda found: [x.kind != "changed" for x in found])
        yield from self._check_builtins(source)
        yield from self._check_methods(source)

    def uses_tensorflow(self, source: ParsedFile) -> bool:
        """Returns whether a file uses TensorFlow, Estimator, Keras or TF-Slim."""
        names = (name for use in self._uses[source.path] for name in use.meanings)
        return any(name.parts[0] in probe.TENSORFLOW_PACKAGES for name in names)

    def _files_with_keras(self) -> Iterator[pathlib.Path]:
        for path, uses in self._uses.items():
            if any(name.parts[0] == "keras" for use in uses for name in use.meanings):
                yield path

    def _check_name(self, source: ParsedFile, use: Use, name: Name) -> Iterator[Finding]:
        answer, other = self._answers[name], self._other_mode_answers[name]
        if not answer.is_installed:
            if use.is_import and not self._project.may_have(source, name.parts[0]):
                yield _not_installed(use, name.parts[0], answer)
            return
        if _fault(use, answer) and not self._tf1 and _gets_further(use, other, answer):
            if self._is_reported_here(use, name, answer):
                shown = _shown_up_to_error(name, answer)
                if not answer.error:
                    shown += f"({_unknown_keyword(use, answer)}=)"
                yield _blocker(use, NEEDS_TF1, shown, f"{shown} is TensorFlow 1.x's.", "Add --tf1.")
            answer = other
        if not _fault(use, answer):
            yield from _check_resolved(use, name, answer)
        elif self._is_reported_here(use, name, answer):
            yield _broken(use, name, answer, works_in_tf2=self._tf1 and not _fault(use, other))

    def _is_reported_here(self, use: Use, name: Name, answer: Answer) -> bool:
        """Returns whether a fault belongs to this use.

        An alias that fails is reported where it is made. An attribute that the project sets itself,
        or a private one outside TensorFlow, is not reported at all.
        """
        if not answer.error:
            return True
        is_written_here = (
            use.own_parts is None or len(name.parts) - answer.resolved <= use.own_parts
        )
        missing = tuple(name.parts[: answer.resolved + 1])
        is_hidden = name.parts[0] not in probe.TENSORFLOW_PACKAGES and missing[-1].startswith("_")
        return is_written_here and missing not in self._assigned and not is_hidden

    def _check_builtins(self, source: ParsedFile) -> Iterator[Finding]:
        uses = self._project.uses(source)
        for use in uses.unbound:
            name = use.meanings[0].member
            problem, fix = f"{name} is Python 2's.", f"Use {python2.BUILTINS[name]}."
            # An `import *` may have brought it.
            unsure = use._replace(is_guarded=use.is_guarded or bool(uses.stars))
            yield _blocker(unsure, "python2", name, problem, fix)

    def _check_methods(self, source: ParsedFile) -> Iterator[Finding]:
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
                commands = (INSTALL_EXTRA,) if "extra" in cure else ()
                yield Finding(use.place, NOTE, "changed", name, problem, cure, commands)
            elif name in _ITERATORS and not self._tf1:
                problem = f"Only a Dataset of TensorFlow 1.x has {name}."
                fix = "Add --tf1, unless it comes from tf.compat.v1.data."
                yield Finding(use.place, NOTE, NEEDS_TF1, name, problem, fix)


def _fault(use: Use, answer: Answer) -> str:
    """Returns the name's error, or a keyword that it does not take, or else nothing."""
    return answer.error or _unknown_keyword(use, answer)


def _unknown_keyword(use: Use, answer: Answer) -> str:
    if answer.keywords is None:
        return ""
    return next((keyword for keyword in use.keywords if keyword not in answer.keywords), "")


def _gets_further(use: Use, one: Answer, other: Answer) -> bool:
    """Returns whether a use works by the answer `one`, or fails later than by `other`."""
    if not _fault(use, one):
        return True
    if not other.error:
        return False
    return not one.error or one.resolved > other.resolved


def _blocker(use: Use, kind: str, name: str, problem: str, fix: str, *commands: str) -> Finding:
    """Returns a blocker, or only a note if the code is prepared for it."""
    if use.is_guarded:
        return Finding(use.place, NOTE, kind, name, f"{problem} The code seems prepared.", fix)
    return Finding(use.place, BLOCKER, kind, name, problem, fix, commands)


def _not_installed(use: Use, package: str, answer: Answer) -> Finding:
    if successor := python2.MODULES.get(package):
        return _blocker(use, "python2", package, f"{package} is Python 2's.", f"Use {successor}.")
    problem = f"{package} is not installed."
    if answer.advice:
        return _blocker(
            use, "needs-package", package, problem, answer.advice, *_pip_commands(answer.advice)
        )
    # It may be meant for another machine, or for a part of the code that is not needed.
    command = RELEASES.get(package)
    if not command:
        return Finding(use.place, NOTE, "not-installed", package, problem)
    fix = f"This release is tested: {command}"
    return Finding(use.place, NOTE, "not-installed", package, problem, fix, (command,))


def _broken(use: Use, name: Name, answer: Answer, works_in_tf2: bool) -> Finding:
    """Returns the finding for a name that does not resolve, or does not take a keyword."""
    shown = _shown_up_to_error(name, answer)
    if not answer.error:
        keyword = _unknown_keyword(use, answer)
        if works_in_tf2:
            fix = "It does in TensorFlow 2, so leave out --tf1."
        else:
            fix = f"It takes {', '.join(sorted(answer.keywords or ['nothing']))}."
        return _blocker(use, "missing", f"{shown}({keyword}=)", f"{shown} takes no {keyword}.", fix)
    if "keras" in shown and (command := re.search(f"{wheels.COMMAND}.*", answer.error)):
        problem = f"{shown} needs the published files of an old Keras."
        fix = f"Run `{command[0]}`, and scan again."
        return _blocker(use, "needs-contrib", shown, problem, fix, INSTALL_EXTRA, command[0])
    if works_in_tf2:
        fix = "Leave out --tf1, or take it from tf.compat.v2."
        return _blocker(use, "needs-tf2", shown, f"{shown} is TensorFlow 2's.", fix)
    if wheels.COMMAND in answer.error:
        problem = f"{shown} needs TensorFlow 1.15's own tf.contrib, if that had it."
        fix = f"Run `{wheels.COMMAND}`, and scan again."
        return _blocker(use, "needs-contrib", shown, problem, fix, INSTALL_EXTRA, wheels.COMMAND)
    is_plain = re.search(
        "has no attribute|cannot import name|No module named '(tensorf|keras|nump)", answer.error
    )
    if commands := _pip_commands(f"{answer.error}\n{answer.advice}"):
        return _blocker(use, "needs-package", shown, answer.error, answer.advice, *commands)
    problem = f"{shown} does not exist." if is_plain else answer.error
    return _blocker(use, "missing", shown, problem, answer.advice)


def _check_resolved(use: Use, name: Name, answer: Answer) -> Iterator[Finding]:
    """Yields the findings for a name that exists: it is refused, needs a set-up, or has changed."""
    shown = _shown(name.parts)
    if answer.refusal:
        # Importing it is harmless.
        harmless = use._replace(is_guarded=use.is_guarded or use.is_import)
        finding = _blocker(harmless, "refused", shown, answer.refusal, hints.successor(shown))
        yield finding._replace(problem=answer.refusal)
    elif answer.may_be_refused:
        problem = f"{shown} may call what is refused. {answer.may_be_refused}"
        yield Finding(use.place, NOTE, "refused", shown, problem)
    if commands := _SETUP_BY_HOME.get(answer.home):
        yield Finding(use.place, UNLISTED, "installed", shown, "", "", commands)
    if not use.is_import:
        yield from _check_release(use, ".".join(name.parts), shown)
        for change in changes.touched_by(".".join(name.parts), use.keywords):
            problem = f"{change.subject}: {change.difference}.".replace("`", "")
            yield Finding(use.place, NOTE, "changed", shown, problem)


def _check_release(use: Use, name: str, shown: str) -> Iterator[Finding]:
    """Yields a finding if the use means one thing in early releases, and another in later ones."""
    fix = "Name the release that the code ran on, as in --written-for={} or --written-for={}."
    if "lr" in use.keywords and re.fullmatch(_REPLACED_OPTIMIZER, name):
        problem = "Keras's optimizers obeyed lr= up to TensorFlow 2.10, and ignore it from 2.11 on."
        yield _blocker(use, NEEDS_RELEASE, f"{shown}(lr=)", problem, fix.format("2.10", "2.11"))
    elif re.fullmatch(_LOOKUP, name) and not {"mask_token", "mask_value"} & set(use.keywords):
        problem = f"{shown} kept index 0 for a mask up to TensorFlow 2.5, and does not from 2.6 on."
        yield Finding(use.place, NOTE, NEEDS_RELEASE, shown, problem, fix.format("2.5", "2.6"))


def _pip_commands(advice: str) -> tuple[str, ...]:
    """Returns the first `pip install` line in a text, if there is one."""
    return tuple(re.findall(r"(?m)pip install .*$", advice)[:1])


def _shown_up_to_error(name: Name, answer: Answer) -> str:
    """Returns the name up to its first missing part, or all of it if it resolves."""
    return _shown(name.parts[: answer.resolved + 1] if answer.error else name.parts)


def _shown(parts: list[str]) -> str:
    return re.sub(r"^tensorflow\.", "tf.", re.sub(r"^numpy\.", "np.", ".".join(parts)))
