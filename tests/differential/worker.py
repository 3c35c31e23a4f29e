"""Makes calls in a child, and starts another when one dies or hangs."""

import multiprocessing
import os
import resource

from tests.differential import observing

_FORKS = multiprocessing.get_context("fork")
_MOST_BYTES = 3 * 2**30


class Worker:
    """Gives the outcomes of a family's calls. Its own process must not have run any op."""

    def __init__(self, family):
        self._family = family
        self._process = None

    def outcome_of(self, call):
        if self._process is None:
            self._pipe, other_end = _FORKS.Pipe()
            self._process = _FORKS.Process(target=self._serve, args=(other_end,), daemon=True)
            self._process.start()
            other_end.close()
        self._pipe.send(call)
        try:
            if self._pipe.poll(getattr(self._family, "TIMEOUT_SECONDS", 30)):
                return self._pipe.recv()
            error = "It hangs"
        except (EOFError, ConnectionError):
            error = "It ends the process"
        self.close()
        return {"error": error}

    def close(self):
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._process = None

    def _serve(self, pipe):
        self._pipe.close()
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        while True:
            pipe.send(observing.outcome_of(pipe.recv(), self._family))
