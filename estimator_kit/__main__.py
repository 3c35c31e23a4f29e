"""The `estimator-kit` console script."""

import sys

from estimator_kit import check, compare, info, install_contrib, predict, run, scan, train
from estimator_kit.compat import versions

_COMMANDS = {
    "train": train,
    "predict": predict,
    "scan": scan,
    "run": run,
    "compare": compare,
    "check": check,
    "info": info,
    "install-contrib": install_contrib,
}
_USAGE = """usage: estimator-kit COMMAND [FLAG ...]
       estimator-kit --version

commands:
  train            train, evaluate and export a model
  predict          write a model's predictions for a data set
  scan             tell what in legacy code will break, without running it
  run              run a legacy script or module unchanged
  compare          tell whether a script gives the same results here as on its old TensorFlow
  check            tell whether a model will run on a TPU, and fit
  info             show the installed versions, or what a model directory or export holds
  install-contrib  get TensorFlow 1.15's own tf.contrib, for legacy code

Each command explains its flags with --help."""


def main() -> int:
    command, *arguments = sys.argv[1:] or [""]
    if command in _COMMANDS:
        return _COMMANDS[command].main(arguments, f"estimator-kit {command}")
    if command in ("-h", "--help", "--version"):
        print(versions.own() if command == "--version" else _USAGE)
        return 0
    problem = f"Unknown command {command!r}." if command else "Give a command."
    print(f"error: {problem}\n{_USAGE}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
