"""Finds the export to predict with, and makes one if a model directory's is out of date."""

import contextlib
import dataclasses
import os
import sys
import tempfile
from collections.abc import Iterator

import tensorflow as tf

from estimator_kit.assembly import assemble
from estimator_kit.config import file
from estimator_kit.config.options import Options
from estimator_kit.contract.errors import UsageError
from estimator_kit.distribution.layout import Layout
from estimator_kit.filesystem.locations import without_wildcards
from estimator_kit.installation import install
from estimator_kit.serving import contents, export
from estimator_kit.storage import checkpoints
from estimator_kit.training.evaluation import checkpoint_choice
from estimator_kit.training.setup import Setup


@contextlib.contextmanager
def export_for(place: str, which: str | None) -> Iterator[str]:
    """Yields an export of the checkpoint `which`, or of the one that a run would export.

    If the model directory has none, it makes a temporary one, and so writes nothing there.
    """
    place = os.path.expanduser(place)
    if not tf.io.gfile.isdir(place):
        raise UsageError(f"--model-dir: there is no folder {place}. Check the path.")
    place = without_wildcards(place)
    exported, trained_as = export.newest(place), file.load_from_run(place)
    newest = checkpoints.survey(place).newest if exported != place else None
    can_rebuild = bool(trained_as and newest)
    if exported and not which and not can_rebuild:
        yield exported
        return
    options = Options(**trained_as, model_dir=place, mode="export", checkpoint=which)
    checkpoint = checkpoint_choice.choose(options, newest)
    is_own = checkpoint.path in checkpoints.on_disk(place).values()
    if exported and is_own and contents.step_of(exported) == checkpoint.step:
        yield exported
        return
    if not trained_as.get("model") and not trained_as.get("model_fn"):
        raise UsageError(
            f"{place} has no export of step {checkpoint.step}, and no {file.NAME} that names its "
            "model. Export it with --mode=export, or give an export as --model-dir."
        )
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.redirect_stdout(sys.stderr):  # The rows may be going to stdout.
            print(f"Building the model anew, as step {checkpoint.step} has no export")
            install(written_for=options.release, numpy2=options.numpy2, python2=options.python2)
            plain = dataclasses.replace(options, export_format="serving", export_files=None)
            made = Setup(assemble.assemble(plain), Layout()).export(checkpoint, folder)
        yield made
