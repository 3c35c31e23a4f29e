"""Runs requests, given in the names of a user's graph, on the optimized copy of that graph."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer import rewriting


class Runtime:
    """The optimized copy of a graph, and the session that runs it.

    Args:
        graph: the user's.
        wanted: the names of the ops and tensors that a step runs and fetches.
        rewrites: those to apply.
        config: the session's `ConfigProto`.
    """

    def __init__(
        self,
        graph: tf.Graph,
        wanted: Sequence[str],
        rewrites: Mapping[str, rewriting.Rewrite],
        config: Any,
    ) -> None:
        self.copy = rewriting.optimize(graph, wanted, rewrites)
        self.session = graphs.PlainErrorSession(graph=self.copy.graph, config=config)
        self._calls: dict[object, tuple[Callable[..., list[Any]], list[str]]] = {}
        self._lock = threading.Lock()

    def callable_for(self, options: Any, constants: Mapping[str, Any]) -> Callable[..., list[Any]]:
        """Returns the callable for a `CallableOptions`, which is made only once.

        `constants` gives other values to constants that only an input pipeline reads, by name.
        """
        key = options.SerializeToString(), *constants
        with self._lock:
            self.copy.catch_up()
            if key not in self._calls:
                names = self._needed(constants, options)
                request = self._translated(options, names)
                self._calls[key] = self.session._make_callable_from_options(request), names
        call, names = self._calls[key]
        if not names:
            return call
        arrays = [constants[name] for name in names]
        return lambda *values, **metadata: call(*values, *arrays, **metadata)

    def current(self, name: str) -> tf.Tensor | tf.Operation:
        """Returns the copy's tensor or op that stands for the user's one of that name."""
        with self._lock:
            self.copy.catch_up()
            return self.copy.current(name)

    def _needed(self, constants: Mapping[str, Any], options: Any) -> list[str]:
        """Returns the names of those constants that the run needs, and does not feed itself."""
        if not constants:
            return []
        wanted = [graphs.op_of(self.copy.current(x)) for x in (*options.fetch, *options.target)]
        ops = set(graphs.ops_behind(wanted))
        return [x for x in constants if self._tensor(x).op in ops and x not in options.feed]

    def _translated(self, options: Any, further_feeds: Iterable[str]) -> Any:
        copy = self.copy
        fed = [self._tensor(name) for name in (*options.feed, *further_feeds)]
        fetches = [self._tensor(name) for name in options.fetch]
        targets = [graphs.op_of(copy.current(name)) for name in options.target]
        wanted = [*targets, *(each.op for each in fetches)]
        connections = copy.connections_for(wanted, fed)
        targets += [op for op in copy.relays_for(wanted, connections) if op not in targets]
        targets += [op for op in self._readers(fed, wanted, connections) if op not in targets]
        for each in options.tensor_connection:
            connections[self._tensor(each.to_tensor).name] = self._tensor(each.from_tensor).name
        request = config_pb2.CallableOptions(
            feed=[each.name for each in fed],
            fetch=[connections.get(each.name, each.name) for each in fetches],
            target=[each.name for each in targets],
            run_options=options.run_options,
        )
        for end, source in connections.items():
            request.tensor_connection.add(from_tensor=source, to_tensor=end)
        return request

    def _readers(
        self, fed: Sequence[tf.Tensor], wanted: list[tf.Operation], connections: Mapping[str, str]
    ) -> list[tf.Operation]:
        """Returns the ops through which a run reads a batch that is fed in place of the input's.

        The run must name them as targets. Otherwise TensorFlow's own optimizer may drop one, and
        have its consumers wait for the input's read, which then runs and loses a batch.
        """
        batches = [each for each in fed if not each.op.type.startswith(("Placeholder", "Const"))]
        if not batches or connections:
            return []
        fed_ops = {each.op for each in fed}
        needed = set(graphs.ops_until(wanted, fed_ops.__contains__))
        readers = dict.fromkeys(op for each in batches for op in each.consumers())
        is_flow = ("Switch", "RefSwitch", "Enter", "RefEnter", "Merge")
        plain = [op for op in readers if op.type not in is_flow]
        return [op for op in plain if op in needed and not self.copy.step.regions.get(op)]

    def _tensor(self, name: str) -> tf.Tensor:
        return self.copy.current(name if ":" in name else f"{name}:0")
