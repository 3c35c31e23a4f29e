"""Turns what the code uses, and what the installation answers, into findings.

Each finding here is as if its line were sure to run. `grading` then allows for those that are not.
"""

import os
import platform
from collections.abc import Iterator
from typing import NamedTuple

from estimator_kit.compat.legacy import hints
from estimator_kit.scanning import explanations, python2
from estimator_kit.scanning.explanations import fault
from estimator_kit.scanning.findings import BLOCKER, NEEDS_TF1, NOTE, VERSION_TEST, Finding
from estimator_kit.scanning.flow import locating
from estimator_kit.scanning.lookup import TENSORFLOW_PACKAGES
from estimator_kit.scanning.names import Answer, Name, Use
from estimator_kit.scanning.probe import Answers
from estimator_kit.scanning.project import Project
from estimator_kit.scanning.sources import ParsedFile

_VERSION = Name("tensorflow", attributes=("__version__",))
_ITERATORS = ("make_one_shot_iterator", "make_initializable_iterator")
# Methods that may be gone. A scan cannot tell a value's class, so they give notes.
_METHODS = {
    "getchildren": Name("xml.etree.ElementTree", "Element"),
    "getiterator": Name("xml.etree.ElementTree", "Element"),
    "tostring": Name("numpy", "ndarray"),
}


class Suspect(NamedTuple):
    """A finding, with the use whose running makes it matter."""

    finding: Finding
    use: Use


def questions(project: Project, source: ParsedFile) -> Iterator[Name]:
    """Yields the names that the probe must look up for a file."""
    found = project.uses(source)
    for use in project.in_libraries(source, [*found.names, *found.on_instances]):
        yield from use.meanings
    yield _VERSION
    yield from (owner.plus([method]) for method, owner in _METHODS.items())


class Judge:
    """Makes the findings for a project's files, from the probe's answers."""

    def __init__(self, project: Project, answers: tuple[Answers, Answers], tf1: bool) -> None:
        """`answers` are those for 2.x and for 1.x. `tf1` says by which the code is judged."""
        self._project, self._tf1 = project, tf1
        self._answers, self._other_mode_answers = reversed(answers) if tf1 else answers
        every = (name for x in project.with_imports() for name in project.uses(x).assigned)
        self._assigned = {tuple(name.parts) for name in every}

    def suspects(self, source: ParsedFile) -> Iterator[Suspect]:
        """Yields all that may go wrong in one file."""
        found = self._project.uses(source)
        for finding in source.findings:
            yield Suspect(finding, Use(finding.place, ()))
        for use in self._project.outside_names(source):
            # Where branches bind a variable differently, the one that fares best is taken to be
            # meant for this installation.
            by_meaning = [list(self._check_name(source, use, name)) for name in use.meanings]
            best = min(by_meaning, key=lambda each: [x.kind != "changed" for x in each])
            yield from (Suspect(finding, use) for finding in best)
        for use in self._project.in_libraries(source, found.on_instances):
            yield from (Suspect(x, use) for x in self._check_call_of_a_method(source, use))
        for use in found.names:
            if use.is_import:
                yield from (Suspect(x, use) for x in self._check_own_import(source, use))
        for use in found.on_values:
            yield from (Suspect(x, use) for x in self._check_method(source, use))
        yield from self._check_idioms(source)
        for use in found.stops:
            problem = "The code stops itself here, after a test of a version or of a package."
            fix = f"Meet the test, or edit it. The code sees {self._versions()}."
            yield Suspect(Finding(use.place, BLOCKER, VERSION_TEST, "", problem, fix), use)
        for use in found.computed_imports:
            if source not in self._project.sources or len(self._project.sources) == 1:
                problem = "A module is imported by a computed name, which a scan cannot follow."
                fix = "If it is the project's, give scan its file too."
                yield Suspect(Finding(use.place, NOTE, "not-followed", "", problem, fix), use)

    def _versions(self) -> str:
        tensorflow = self._answers.get(_VERSION, Answer()).version
        return f"TensorFlow {tensorflow} and Python {platform.python_version()}"

    def _check_name(self, source: ParsedFile, use: Use, name: Name) -> Iterator[Finding]:
        answer = self._answers.get(name, Answer())
        other = self._other_mode_answers.get(name, Answer())
        if not answer.is_installed and (self._tf1 or not other.is_installed):
            if use.is_import and not self._project.may_have(source, name.parts[0]):
                yield explanations.not_installed(use, name, answer)
            return
        if fault(use, answer) and not self._tf1 and _gets_further(use, other, answer):
            if self._is_reported_here(use, name, answer):
                yield explanations.needs_tf1(use, name, answer)
            answer = other
        if not fault(use, answer):
            yield from explanations.about_resolved(use, name, answer)
        elif self._is_reported_here(use, name, answer):
            works_in_tf2 = self._tf1 and not fault(use, other)
            yield explanations.broken(use, name, answer, works_in_tf2)

    def _check_call_of_a_method(self, source: ParsedFile, use: Use) -> Iterator[Finding]:
        """Checks only the keywords. An instance may have attributes that its class lacks."""
        name, *others = use.meanings
        if not others and self._answers.get(name, Answer()).signature and use.arguments:
            keywords_only = use.arguments._replace(positional=0, are_all_known=False)
            call = use._replace(arguments=keywords_only)
            if fault(call, self._answers[name]):
                yield from self._check_name(source, call, name)

    def _is_reported_here(self, use: Use, name: Name, answer: Answer) -> bool:
        """Returns whether a fault belongs to this use.

        An alias that fails is reported where it is made. An attribute that the project sets itself,
        or a private one outside TensorFlow, is not reported at all.
        """
        parts = name.parts
        if any(tuple(parts[:count]) in self._assigned for count in range(2, len(parts) + 1)):
            return False
        if not answer.error or use.own_parts is None:
            return True
        is_hidden = parts[0] not in TENSORFLOW_PACKAGES and parts[answer.resolved].startswith("_")
        return len(parts) - answer.resolved <= use.own_parts and not is_hidden

    def _check_own_import(self, source: ParsedFile, use: Use) -> Iterator[Finding]:
        """Yields a finding for an import of the project's own that Python 3 would not find."""
        (name,) = use.meanings
        modules, rest = self._project.route(source, name)
        if not modules:
            return
        if self._project.is_implicitly_relative(source, name):
            problem = (
                "Python 2 looked for a module beside the importing file, and Python 3 does not."
            )
            edit = "Write `from . import name`, or `from .name import ...`."
            yield Finding(use.place, BLOCKER, python2.KIND, name.parts[0], problem, edit)
        if not rest or not modules[-1].folder:
            return
        package = self._project.file_at(modules[-1])
        if package and not self._lacks(package, rest[0], is_member=rest == [name.member]):
            return
        folder = modules[-1].folder
        fix = ""
        if rest[0].endswith(("_pb2", "_pb2_grpc")):
            fix = "Generate such files from their .proto files, with protoc --python_out."
        elif not package and not locating.has_code(folder):
            return  # It only shares a name with a library.
        problem = f"The package in {os.path.relpath(folder)} has no {rest[0]}."
        yield Finding(use.place, BLOCKER, "missing", rest[0], problem, fix)

    def _lacks(self, package: ParsedFile, word: str, is_member: bool) -> bool:
        """Returns whether a package's `__init__.py` surely does not supply a name."""
        found = self._project.uses(package)
        text = package.texts.get(0, "")
        is_dynamic = any(x in text for x in ("__getattr__", "__path__", "globals(", "sys.modules"))
        if is_dynamic or package.findings or word.startswith("__"):
            return False
        return not is_member or not (word in text or found.stars)

    def _check_idioms(self, source: ParsedFile) -> Iterator[Suspect]:
        found = self._project.uses(source)
        # A library's `import *` may have brought a name such as `reduce`.
        has_unknown_names = any(
            not self._project.route(source, Name(module)).modules for module in found.stars
        )
        for use, idiom in found.idioms:
            is_unsure = has_unknown_names and idiom.problem.startswith(f"{idiom.name} is")
            severity = BLOCKER if idiom.is_proof and not is_unsure else NOTE
            finding = Finding(
                use.place, severity, python2.KIND, idiom.name, idiom.problem, idiom.edit
            )
            yield Suspect(finding, use)

    def _check_method(self, source: ParsedFile, use: Use) -> Iterator[Finding]:
        method = use.meanings[0].member
        if owner := _METHODS.get(method):
            if self._answers.get(owner.plus([method]), Answer()).error:
                kind = "numpy.ndarray" if owner.module == "numpy" else owner.member
                cure = hints.cure(f"'{kind}' object has no attribute '{method}'") or ""
                problem = f"If this is an {owner.member}, {method} is gone."
                yield Finding(use.place, NOTE, "changed", method, problem, cure)
        elif method in _ITERATORS and not self._tf1 and not self._uses_1x_datasets(source):
            problem = f"Only a Dataset of TensorFlow 1.x has {method}."
            fix = "Add --tf1, unless it comes from tf.compat.v1.data."
            yield Finding(use.place, NOTE, NEEDS_TF1, method, problem, fix)

    def _uses_1x_datasets(self, source: ParsedFile) -> bool:
        names = (name for use in self._project.outside_names(source) for name in use.meanings)
        return any(name.parts[1:4] == ["compat", "v1", "data"] for name in names)


def _gets_further(use: Use, one: Answer, other: Answer) -> bool:
    """Returns whether a use works by the answer `one`, or fails later than by `other`."""
    if not fault(use, one):
        return True
    if not other.error:
        return False
    return not one.error or one.resolved > other.resolved
