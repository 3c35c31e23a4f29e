"""Adds, prunes and repairs the checkpoints in a model directory."""

import contextlib
import logging
import os
import re
from collections.abc import Callable, Collection, Iterator
from concurrent import futures

import tensorflow as tf
from google.protobuf import text_format

from estimator_kit.filesystem import files
from estimator_kit.storage import checkpoints
from estimator_kit.storage.checkpoints import BASENAME, INDEX_FILE, Checkpoint

_logger = logging.getLogger(__name__)

_PINNED = ".keep"
_DAMAGED_FOLDER = "damaged"
_UNFINISHED = re.compile(
    rf"{re.escape(BASENAME)}-\d+(_temp\w*|\..*(tempstate\d+|{re.escape(files.TEMPORARY)}\w+))"
    rf"|({INDEX_FILE}|graph\.pbtxt|config\.yaml|data\.json|fingerprints\.json)"
    rf"{re.escape(files.TEMPORARY)}\w+"
)


class CheckpointManager:
    """Looks after a trainer's checkpoints and their index file.

    It deletes only what that file lists, which leaves a user's own copies alone. The caller must
    hold the folder's lock.
    """

    def __init__(self, folder: str, keep: int) -> None:
        """Finds the last whole checkpoint, and writes nothing. `keep` is 0 for all."""
        self._folder, self._keep = folder, keep
        self._thread = futures.ThreadPoolExecutor(1)
        self._saving: futures.Future[None] | None = None
        self.added = 0
        self._newest, self._damaged, self._listed = checkpoints.survey(folder)

    def repair(self) -> None:
        """Clears away what a kill or damage has left. It must come before the first `add`."""
        self._remove_unfinished()
        while self._damaged:
            self._set_aside(self._damaged.pop(0))
        present, listed = set(checkpoints.on_disk(self._folder).values()), self._listed
        self._listed = [path for path in listed if path in present]
        if self.newest and listed[-1:] != [self.newest.path]:
            others = [path for path in self._listed if path != self.newest.path]
            self._write_index([*others, self.newest.path])

    @property
    def newest(self) -> Checkpoint | None:
        """The last whole checkpoint. Reading it waits for a save that is under way."""
        self.wait_for_save()
        return self._newest

    def add(
        self,
        step: int,
        write: Callable[[str], None],
        pinned: bool,
        protected: Callable[[], Collection[int]],
    ) -> None:
        """Has `write` save under a prefix. Another thread waits for the disk, lists and prunes.

        Args:
            pinned: whether this checkpoint is never to be pruned.
            protected: gives the steps of further checkpoints that must stay.
        """
        self.wait_for_save()
        path = os.path.join(self._folder, f"{BASENAME}-{step}")
        with self._writing(path):
            write(path)
            if pinned:
                files.replace(path + _PINNED, "")

        def finish() -> None:
            with self._writing(path):
                for each in checkpoints.files_of(path):
                    files.sync(each)
            self._write_index([*(each for each in self._listed if each != path), path])
            self._newest = Checkpoint(step, path)
            self.added += 1
            self._prune(protected)

        self._saving = self._thread.submit(finish)

    def wait_for_save(self) -> None:
        """Waits for the rest of `add`, and raises what went wrong in it."""
        if saving := self._saving:
            futures.wait([saving])
            self._saving = None
            saving.result()

    def raise_if_save_failed(self) -> None:
        """Raises what went wrong in the rest of `add`, if that has ended. It never waits."""
        if self._saving and self._saving.done():
            self.wait_for_save()

    def prune(self, protected: Callable[[], Collection[int]]) -> None:
        """Keeps the last few, and those of the given steps."""
        self.wait_for_save()
        self._prune(protected)

    @contextlib.contextmanager
    def _writing(self, path: str) -> Iterator[None]:
        try:
            with files.writing(path):
                yield
        except Exception:
            self._remove_unfinished()
            raise

    def _prune(self, protected: Callable[[], Collection[int]]) -> None:
        if self._keep == 0:
            return
        leaving = []
        for path in self._listed[: -self._keep]:
            # A pinned checkpoint leaves the index, but keeps its files.
            own = [] if tf.io.gfile.exists(path + _PINNED) else checkpoints.files_of(path)
            # Asked at the last moment, as an evaluator in another process may just have begun.
            if checkpoints.step_in_name(path) not in protected():
                leaving.append(path)
                for each in own:
                    files.remove(each)
        if leaving:
            self._write_index([path for path in self._listed if path not in leaving])

    def _write_index(self, paths: list[str]) -> None:
        # Bare names let the folder move.
        names = [os.path.basename(path) for path in paths]
        state = tf.compat.v1.train.generate_checkpoint_state_proto(os.sep, names[-1], names)
        text = text_format.MessageToString(state)
        files.replace(os.path.join(self._folder, INDEX_FILE), text, durable=False)
        self._listed = paths

    def _remove_unfinished(self) -> None:
        for name in filter(_UNFINISHED.fullmatch, files.names_in(self._folder)):
            files.remove(os.path.join(self._folder, name))

    def _set_aside(self, path: str) -> None:
        """Moves a damaged checkpoint to a folder of its own, as training would write over it."""
        if path not in checkpoints.on_disk(self._folder).values():
            return
        base = os.path.join(self._folder, _DAMAGED_FOLDER)
        numbers = [int(name) for name in files.names_in(base) if name.isdecimal()]
        target = os.path.join(base, str(max(numbers, default=0) + 1))
        for each in checkpoints.files_of(path):
            files.move(each, os.path.join(target, os.path.basename(each)))
        _logger.warning("Moved what is left of %s to %s.", path, target)
