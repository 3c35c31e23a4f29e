"""Replaces the ops of TPU embeddings in a graph.

Hardware loads a copy of each table, and hands it back after every loop. Here the host's variables
are the tables, so nothing takes time in proportion to their size.
"""

import collections
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.compat.tpu import embedding_config
from estimator_kit.contract import op_types
from estimator_kit.contract.errors import UsageError
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.embeddings import lookups, optimizers
from estimator_kit.tpu.embeddings.lookups import DTYPES, Entries
from estimator_kit.tpu.embeddings.tables import Table
from estimator_kit.tpu.host import feeds
from estimator_kit.tpu.program import TpuProgram

RECEIVE, SEND = "RecvTPUEmbeddingActivations", "SendTPUEmbeddingGradients"

_ENQUEUE, _ACTIVATIONS = "EnqueueTPUEmbeddingArbitraryTensorBatch", "TPUEmbeddingActivations"
_LOAD, _RETRIEVE = "LoadTPUEmbedding", "RetrieveTPUEmbedding"
_CARGO = {feeds.CARGO_ATTR: "embedding ids"}


class Embeddings:
    """A graph's TPU embeddings. Making one rewrites the host's embedding ops.

    A back end then replaces the ops that receive and send on a core, with its methods.
    """

    def __init__(self, host: nd.Nodes, programs: Sequence[TpuProgram]) -> None:
        everything = [*host.values(), *(x for each in programs for x in each.nodes.values())]
        ops = [x for x in everything if "TPUEmbedding" in x.op and x.op != "ConfigureTPUEmbedding"]
        self.dtypes: list[tf.DType] = []
        """Of one core's ids, with where they go and their weights. Empty without embeddings."""
        self.variables: list[nd.Node] = []
        if not ops:
            return
        self._config = _configuration(ops)
        self._tables = self._find_tables(host)
        self.variables = [x for table in self._tables for shard in table.shards for x in shard]
        self._features = [
            (self._tables[each.table_id], list(each.input_shape))
            for each in self._config.feature_descriptor
        ]
        self.dtypes = DTYPES * len(self._features)
        for node in [each for each in host.values() if each.op == _ENQUEUE]:
            self._enqueue(host, node)
        _keep_the_tables_in_place(host)
        for nodes in (program.nodes for program in programs):
            for node in [each for each in nodes.values() if each.op == _ACTIVATIONS]:
                nd.add(nodes, "Identity", node.name, node.input[1:], T=tf.float32)

    def look_up_within(self, nodes: nd.Nodes) -> None:
        """Replaces a program's ops that receive, and hands the ids to those that send."""
        for node in [each for each in nodes.values() if each.op == RECEIVE]:
            batch = self.add_lookup(nodes, node.name, node.input)
            for send in [each for each in nodes.values() if each.op == SEND]:
                nd.set_inputs(send, [*send.input, *batch, nd.after(node.name)])

    def add_lookup(self, nodes: nd.Nodes, name: str, controls: Sequence[str]) -> list[str]:
        """Adds a node with the activations of a core's next batch. Returns that batch's tensors."""

        def activations(*tensors: tf.Tensor) -> list[tf.Tensor]:
            pairs = zip(self._features, _in_threes(tensors), strict=True)
            return [lookups.activations(*feature, batch) for feature, batch in pairs]

        ids = nd.add(
            nodes, "InfeedDequeueTuple", f"{name}/_ids", controls, dtypes=self.dtypes, **_CARGO
        )
        batch = [nd.output(ids, port) for port in range(len(self.dtypes))]
        inputs = list(zip(batch, self.dtypes, strict=True))
        found = nd.add_traced(nodes, f"{name}/_lookup", activations, inputs)
        nd.add(nodes, "IdentityN", name, found, T=[tf.float32] * len(found))
        return batch

    def add_update(
        self, nodes: nd.Nodes, name: str, sent: Sequence[Sequence[str]], controls: Sequence[str]
    ) -> None:
        """Adds a node that updates all tables.

        `sent` has, for each replica, its gradients, then its learning rates, then its batch of ids.
        """
        count = len(self._features)
        dtypes = [tf.float32] * (len(sent[0]) - len(self.dtypes)) + self.dtypes

        def update(*tensors: tf.Tensor) -> list[tf.Operation]:
            cores = [tensors[i : i + len(dtypes)] for i in range(0, len(tensors), len(dtypes))]
            rates = cores[0][count : -len(self.dtypes)]
            return [
                optimizers.update(table, [self._gradients(table, each) for each in cores], rates)
                for table in self._tables
            ]

        inputs = [pair for each in sent for pair in zip(each, dtypes, strict=True)]
        nd.add(
            nodes, "NoOp", name, nd.add_traced(nodes, f"{name}/_update", update, inputs, controls)
        )

    def _gradients(self, table: Table, sent: Sequence[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the ids and row gradients for one table, from what one replica has sent."""
        batches = _in_threes(sent[-len(self.dtypes) :])
        own = [i for i, (its_table, _) in enumerate(self._features) if its_table is table]
        rows = [lookups.row_gradients(table, batches[i], sent[i]) for i in own]
        return tf.concat([batches[i].ids for i in own], 0), tf.concat(rows, 0)

    def _find_tables(self, host: nd.Nodes) -> list[Table]:
        """Finds each table's variables, behind the ops that would load them onto the TPU."""
        loaded: dict[str, dict[int, list[nd.Node]]] = collections.defaultdict(dict)
        for node in host.values():
            if node.op.startswith(_LOAD):
                variables = [_variable(host, tensor) for tensor in nd.data_inputs(node)]
                loaded[self._table_of(node)][node.attr["shard_id"].i] = variables
        is_modular = self._config.sharding_strategy == embedding_config.Configuration.MOD
        tables = []
        for each in self._config.table_descriptor:
            shards = loaded[each.name]
            if not shards:
                raise UsageError(f"No op in this graph loads the TPU embedding table {each.name}.")
            kind = each.optimization_parameters.WhichOneof("parameters")
            if kind not in optimizers.FORMULAS:
                raise UsageError(
                    f"The TPU embedding optimizer {kind}, of the table {each.name}, runs only on "
                    f"hardware. Use one of {', '.join(optimizers.FORMULAS)}."
                )
            tables.append(Table(each, [shards[i] for i in sorted(shards)], is_modular))
        return tables

    def _table_of(self, node: nd.Node) -> str:
        name = nd.attr(node, "table_name").s.decode()
        return name or self._config.table_descriptor[node.attr["table_id"].i].name

    def _enqueue(self, host: nd.Nodes, node: nd.Node) -> None:
        """Replaces an op that enqueues ids with an infeed of their entries."""
        count = len(self._features)
        combiners = [x.decode() for x in nd.attr(node, "combiners").list.s] or ["sum"] * count

        def entries(*tensors: tf.Tensor) -> list[Entries]:
            return [
                lookups.entries(shape, table.descriptor, combiners[i], *tensors[i::count])
                for i, (table, shape) in enumerate(self._features)
            ]

        dtypes = [nd.dtype(node, name) for name in ("T1", "T2", "T3") for _ in range(count)]
        inputs = list(zip(node.input, dtypes, strict=False))
        values = nd.add_traced(host, f"{node.name}/_entries", entries, inputs)
        attrs = {"device_ordinal": node.attr["device_ordinal"].i, "dtypes": self.dtypes, **_CARGO}
        nd.add(host, "InfeedEnqueueTuple", node.name, [*values, *nd.control_inputs(node)], **attrs)
        host[node.name].device = node.device


def _in_threes(tensors: Sequence[tf.Tensor]) -> list[Entries]:
    return [Entries(*tensors[i : i + 3]) for i in range(0, len(tensors), 3)]


def _configuration(ops: Sequence[nd.Node]) -> Any:
    """Returns the configuration that the ops state. Raises UsageError for an unsupported op."""
    for node in ops:
        if not node.op.startswith((_LOAD, _RETRIEVE, _ENQUEUE, _ACTIVATIONS, RECEIVE, SEND)):
            raise UsageError(
                f"{node.op}, at {node.name}, runs only on hardware. Use TPU embeddings through "
                "TPUEstimator's embedding_config_spec."
            )
    stated = next(filter(None, (nd.attr(node, "config").s for node in ops)), b"")
    return embedding_config.Configuration.FromString(stated)


def _variable(host: nd.Nodes, tensor: str) -> nd.Node:
    node = host[nd.producer(tensor)]
    if node.op in ("Identity", "ReadVariableOp"):
        return _variable(host, node.input[0])
    if node.op not in op_types.VARIABLES:
        raise UsageError(f"A TPU embedding table must be loaded from a variable, not {node.name}.")
    return node


def _keep_the_tables_in_place(host: nd.Nodes) -> None:
    """Drops the ops that load the tables, and those that store them in their variables again."""
    retrievals = {name for name, node in host.items() if node.op.startswith(_RETRIEVE)}
    for node in list(host.values()):
        retrieved = [x for x in map(nd.producer, nd.data_inputs(node)) if x in retrievals]
        if retrieved and node.op not in ("Assign", "AssignVariableOp"):
            raise UsageError(f"{node.name} must read the embedding table from its variable.")
        if retrieved and node.op == "Assign":  # It has an output, which is the variable.
            inputs = [node.input[0], *map(nd.after, retrieved), *nd.control_inputs(node)]
            nd.add(host, "Identity", node.name, inputs, T=tf.float32)
        elif retrieved or node.op.startswith((_LOAD, _RETRIEVE)):
            nd.add(host, "NoOp", node.name, [*map(nd.after, retrieved), *nd.control_inputs(node)])
