"""The `estimator-kit` console script."""

import sys

from estimator_kit import (
    check,
    command,
    compare,
    info,
    install_contrib,
    predict,
    run,
    scan,
    selftest,
    setup,
    train,
)
from estimator_kit.compat import versions
from estimator_kit.process import process_end

_COMMANDS = {
    "train": train,
    "predict": predict,
    "setup": setup,
    "scan": scan,
    "run": run,
    "compare": compare,
    "check": check,
    "selftest": selftest,
    "info": info,
    "install-contrib": install_contrib,
}
_USAGE = """usage: estimator-kit COMMAND [FLAG ...]
       estimator-kit --version

commands:
  train            train, evaluate and export a model
  predict          write a model's predictions for a data set
  setup            make a virtual environment in which a legacy project runs
  scan             tell what in legacy code will break, without running it
  run              run a legacy script or module unchanged
  compare          tell whether a script gives the same results here as on its old TensorFlow
  check            tell whether a model will run on a TPU, and fit
  selftest         tell whether an accelerator computes what the CPU does
  info             show the installed versions, or what a model directory or export holds
  install-contrib  get TensorFlow 1.15's own tf.contrib, for legacy code

Each command explains its flags with --help."""


def main() -> int:
    """Runs the command that the first argument names, and returns its exit code."""
    name, *arguments = sys.argv[1:] or [""]
    if name in _COMMANDS:
        program = f"estimator-kit {name}"
        return process_end.exit_code_of(lambda: _COMMANDS[name].main(arguments, program))
    if name == "--version":
        return command.print_and_succeed(versions.own())
    if name in ("-h", "--help"):
        return command.print_and_succeed(_USAGE)
    problem = f"Unknown command {name!r}." if name else "Give a command."
    print(f"error: {problem}\n{_USAGE}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
