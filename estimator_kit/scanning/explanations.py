"""Words the finding for one use of one name: what is wrong, and how to mend it."""

import re
from collections.abc import Iterator

from estimator_kit.compat.legacy import hints
from estimator_kit.compat.legacy.originals import wheels
from estimator_kit.scanning import changes, python2
from estimator_kit.scanning.findings import (
    BLOCKER,
    INSTALL_EXTRA,
    NEEDS_RELEASE,
    NEEDS_TF1,
    NOT_INSTALLED,
    NOTE,
    Finding,
)
from estimator_kit.scanning.lookup import TENSORFLOW_PACKAGES
from estimator_kit.scanning.names import Answer, Name, Use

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
# What may be wrong with the files that these functions load, which a scan does not open.
_LAMBDAS = "A stored Lambda layer holds bytecode, which runs only on the Python that saved it."
_LOADING = {
    "load_op_library": "A library of ops loads only into the TensorFlow that it was compiled for.",
    "load_model": _LAMBDAS,
    "model_from_json": _LAMBDAS,
}
_REPLACED_OPTIMIZER = (
    r"(tensorflow(\.compat\.v2)?(\.keras)?|keras)\.optimizers\.(Ada(delta|grad|m|max)|Ftrl|Nadam"
    r"|RMSprop|SGD)"
)
_LOOKUP = r".*\.experimental\.preprocessing\.(Integer|String)Lookup"


def fault(use: Use, answer: Answer) -> str:
    """Returns the name's error, or why it does not take the call's arguments, or else nothing."""
    if answer.error or not use.arguments or not answer.signature or answer.refusal:
        return answer.error
    if keyword := _unknown_keyword(use, answer):
        return f"takes no {keyword}"
    positional, keywords, are_all_known = use.arguments
    bind = answer.signature.bind if are_all_known else answer.signature.bind_partial
    try:
        bind(*range(positional), **dict.fromkeys(keywords))
    except TypeError as error:
        return f"cannot be called so: {error}"
    return ""


def _unknown_keyword(use: Use, answer: Answer) -> str:
    if not answer.signature:
        return ""
    parameters = answer.signature.parameters
    if any(each.kind == each.VAR_KEYWORD for each in parameters.values()):
        return ""
    return next((keyword for keyword in use.keywords if keyword not in parameters), "")


def _what_fails(use: Use, name: Name, answer: Answer) -> str:
    """Returns the missing part of a name, or else the call with the keyword that is refused."""
    shown = shown_up_to_error(name, answer)
    if answer.error:
        return shown
    keyword = _unknown_keyword(use, answer)
    return f"{shown}({keyword}=)" if keyword else f"{shown}()"


def needs_tf1(use: Use, name: Name, answer: Answer) -> Finding:
    """Returns the finding for a use that only TensorFlow 1.x serves."""
    shown = _what_fails(use, name, answer)
    problem = f"{shown} is TensorFlow 1.x's."
    return Finding(use.place, BLOCKER, NEEDS_TF1, shown, problem, "Add --tf1.")


def not_installed(use: Use, name: Name, answer: Answer) -> Finding:
    """Returns the finding for the import of a package that is not here."""
    package = shown_up_to_error(name, answer)
    if successor := python2.MODULES.get(package):
        problem = f"{package} is Python 2's."
        return Finding(use.place, BLOCKER, python2.KIND, package, problem, f"Use {successor}.")
    absent = Finding(use.place, BLOCKER, NOT_INSTALLED, package, f"{package} is not installed.")
    if answer.advice:
        commands = _pip_commands(answer.advice)
        return absent._replace(kind="needs-package", fix=answer.advice, commands=commands)
    if command := RELEASES.get(package):
        return absent._replace(fix=f"This release is tested: {command}", commands=(command,))
    return absent


def broken(use: Use, name: Name, answer: Answer, works_in_tf2: bool) -> Finding:
    """Returns the finding for a name that does not resolve, or does not take its arguments."""
    shown = shown_up_to_error(name, answer)

    def blocker(kind: str, problem: str, fix: str, *commands: str) -> Finding:
        what = _what_fails(use, name, answer)
        return Finding(use.place, BLOCKER, kind, what, problem, fix, commands)

    if not answer.error:
        takes = ", ".join(answer.signature.parameters if answer.signature else ()) or "nothing"
        fix = (
            "It works in TensorFlow 2, so leave out --tf1."
            if works_in_tf2
            else f"It takes {takes}."
        )
        return blocker("missing", f"{shown} {fault(use, answer)}.", fix)
    if python2.LOST_NAMES.fullmatch(shown):
        return blocker(python2.KIND, f"{shown} is Python 2's.", answer.advice or "Replace it.")
    if "keras" in shown and (command := re.search(f"{wheels.COMMAND}.*", answer.error)):
        problem = f"{shown} needs the published files of an old Keras."
        fix = f"Run `{command[0]}`, and scan again."
        return blocker("needs-contrib", problem, fix, INSTALL_EXTRA, command[0])
    if works_in_tf2:
        fix = "Leave out --tf1, or take it from tf.compat.v2."
        return blocker("needs-tf2", f"{shown} is TensorFlow 2's.", fix)
    if wheels.COMMAND in answer.error:
        problem = f"{shown} needs TensorFlow 1.15's own tf.contrib, if that had it."
        fix = f"Run `{wheels.COMMAND}`, and scan again."
        return blocker("needs-contrib", problem, fix, INSTALL_EXTRA, wheels.COMMAND)
    if commands := _pip_commands(f"{answer.error}\n{answer.advice}"):
        return blocker("needs-package", answer.error, answer.advice, *commands)
    last = re.escape(shown.rpartition(".")[2])
    if re.search(
        rf"(no attribute|import name|No module named) '([\w.]+\.)?{last}['.]", answer.error
    ):
        return blocker("missing", f"{shown} does not exist.", answer.advice)
    problem = answer.error if shown in answer.error else f"{shown} fails to load: {answer.error}"
    return blocker("missing", problem, answer.advice)


def about_resolved(use: Use, name: Name, answer: Answer) -> Iterator[Finding]:
    """Yields the findings for a name that exists: it is refused, or it has changed."""
    shown, full = _shown(name.parts), ".".join(name.parts)
    if answer.refusal:
        severity = NOTE if use.is_import or use.base_of else BLOCKER  # These do not call it.
        yield Finding(use.place, severity, "refused", shown, answer.refusal, hints.successor(shown))
    elif answer.may_be_refused:
        problem = f"{shown} may call what is refused. {answer.may_be_refused}"
        yield Finding(use.place, NOTE, "refused", shown, problem)
    if use.is_import:
        return
    yield from _check_release(use, full, shown)
    if name.parts[-1] in _LOADING and name.parts[0] in TENSORFLOW_PACKAGES:
        yield Finding(use.place, NOTE, "changed", shown, _LOADING[name.parts[-1]])
    for change in changes.touched_by(full, use.keywords):
        problem = f"{change.subject}: {change.difference}.".replace("`", "")
        yield Finding(use.place, NOTE, "changed", shown, problem)


def _check_release(use: Use, name: str, shown: str) -> Iterator[Finding]:
    """Yields a finding if the use means one thing in early releases, and another in later ones."""
    fix = "Name the release that the code ran on, as in --written-for={} or --written-for={}."
    if "lr" in use.keywords and re.fullmatch(_REPLACED_OPTIMIZER, name):
        problem = "Keras's optimizers obeyed lr= up to TensorFlow 2.10, and ignore it from 2.11 on."
        yield Finding(
            use.place, BLOCKER, NEEDS_RELEASE, f"{shown}(lr=)", problem, fix.format("2.10", "2.11")
        )
    elif re.fullmatch(_LOOKUP, name) and not {"mask_token", "mask_value"} & set(use.keywords):
        problem = f"{shown} kept index 0 for a mask up to TensorFlow 2.5, and does not from 2.6 on."
        yield Finding(use.place, NOTE, NEEDS_RELEASE, shown, problem, fix.format("2.5", "2.6"))


def _pip_commands(advice: str) -> tuple[str, ...]:
    """Returns the first `pip install` line in a text, if there is one."""
    return tuple(re.findall(r"(?m)pip install .*$", advice)[:1])


def shown_up_to_error(name: Name, answer: Answer) -> str:
    """Returns the name up to its first missing part, or all of it if it resolves."""
    return _shown(name.parts[: answer.resolved + 1] if answer.error else name.parts)


def _shown(parts: list[str]) -> str:
    return re.sub(r"^tensorflow\.", "tf.", re.sub(r"^numpy\.", "np.", ".".join(parts)))
