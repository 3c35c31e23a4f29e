"""`python -m estimator_kit.train`: trains, evaluates and exports from flags."""

import functools
import sys
from collections.abc import Sequence

from estimator_kit import command
from estimator_kit.config import flags
from estimator_kit.config.options import Options
from estimator_kit.process import process_end


def main(arguments: Sequence[str], program: str = "python -m estimator_kit.train") -> int:
    """Does what `--mode` asks for, and returns the exit code."""
    return command.exit_code_of(lambda: _train(arguments, program))


def _train(arguments: Sequence[str], program: str) -> None:
    given = flags.settings(arguments, program, say=functools.partial(print, flush=True))
    options = Options(**given)
    with command.with_tensorflow(options.verbose, options.release, options.numpy2, options.python2):
        from estimator_kit.assembly import assemble
        from estimator_kit.training import conclusion, dispatch
        from estimator_kit.training.evaluation import continuous

        wants_weights_only = (options.mode, options.export_format) == ("export", "safetensors")
        if wants_weights_only and not (options.model or options.model_fn):
            conclusion.export_weights_alone(options)
            return
        if options.mode == "continuous_eval" and continuous.wait_for_trainer(options):
            given = flags.settings(arguments, program)  # Its config.yaml has the defaults.
            options = Options(**given)
        is_own = flags.start_is_from_own_config(arguments, program, options.model_dir)
        make_job = functools.partial(
            assemble.assemble, start_is_from_own_config=is_own, stated=given
        )
        dispatch.run(options, make_job, is_told_what_to_keep="keep_checkpoints" in given)


if __name__ == "__main__":
    sys.exit(process_end.exit_code_of(lambda: main(sys.argv[1:])))
