"""Builds the ops and variables of TPU embeddings for TPUEstimator, as TensorFlow 2.15 did."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import tensorflow as tf
from tensorflow.python.framework import op_def_registry
from tensorflow.python.tpu import tpu_system_metadata

from estimator_kit.compat.revival.removed import embedding_configs, embedding_parameters
from estimator_kit.compat.tpu.embedding_config import Configuration

TRAINING, INFERENCE = Configuration.TRAINING, Configuration.INFERENCE

_v1 = tf.compat.v1
_UNWRITTEN = ("AdagradMomentumParameters", "FrequencyEstimatorParameters", "ProximalYogiParameters")


def __getattr__(name: str) -> Any:
    """Finds the optimizers and configs, which TensorFlow kept in this one module too."""
    if name in _UNWRITTEN:
        return functools.partial(_refuse, name)
    for module in (embedding_configs, embedding_parameters):
        if name[0].isupper() and name in vars(module):
            return vars(module)[name]
    raise AttributeError(f"module 'tensorflow.python.tpu.tpu_embedding' has no attribute {name!r}")


def _refuse(name: str, *args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(
        f"TPU embeddings' {name} has been removed from TensorFlow. Use AdagradParameters, "
        "AdamParameters or FtrlParameters."
    )


class VariablesAndOps(NamedTuple):
    """The tables' variables on the hosts, and what makes the ops that copy them to and fro."""

    embedding_variables_by_table: dict[str, list[Any]]
    slot_variables_by_table: dict[str, Any]
    load_ops: Callable[[], list[Any]]
    retrieve_ops: Callable[[], list[Any]]


class TPUEmbedding:
    """Describes a model's tables to the TPU, and builds the ops that feed and train them.

    The ops take the tables in the order of their names, and each table's features likewise.
    """

    def __init__(
        self,
        table_to_config_dict: Mapping[str, Any],
        feature_to_config_dict: Mapping[str, Any],
        batch_size: int,
        mode: int,
        master: str | None = None,
        optimization_parameters: Any = None,
        cluster_def: Any = None,
        pipeline_execution_with_tensor_core: bool = False,
        partition_strategy: str = "div",
        profile_data_directory: str | None = None,
        master_job_name: str | None = None,
    ) -> None:
        tables = dict(sorted(table_to_config_dict.items()))
        self.table_to_config_dict = self._table_to_config_dict = tables
        features = dict(sorted(feature_to_config_dict.items()))
        self.feature_to_config_dict = self._feature_to_config_dict = features
        self.table_to_features_dict = {
            table: [name for name, feature in features.items() if feature.table_id == table]
            for table in self.table_to_config_dict
        }
        unmatched = {feature.table_id for feature in features.values()} ^ tables.keys()
        if unmatched:
            raise ValueError(
                f"Each table needs a config and a feature, unlike {sorted(unmatched)}."
            )
        self._features = [name for names in self.table_to_features_dict.values() for name in names]
        self._find_the_cores(master or "", cluster_def, master_job_name)
        if batch_size % self.num_cores:
            raise ValueError(f"{self.num_cores} cores do not divide the batch of {batch_size}.")
        self.batch_size_per_core = batch_size // self.num_cores
        if mode == INFERENCE:
            optimization_parameters = embedding_parameters.StochasticGradientDescentParameters(1.0)
        self.optimization_parameters = optimization_parameters
        functions = (table.learning_rate_fn for table in self.table_to_config_dict.values())
        self._rate_functions = list(dict.fromkeys(filter(None, functions)))
        self.config_proto = Configuration(
            mode=mode,
            num_hosts=len(self.hosts),
            num_tensor_cores=self.num_cores,
            sharding_strategy={"div": "DIV_DEFAULT", "mod": "MOD"}[partition_strategy],
            pipeline_execution_with_tensor_core=pipeline_execution_with_tensor_core,
            profile_data_directory=profile_data_directory,
        )
        for table in self.table_to_config_dict:
            self._describe(table)

    def _find_the_cores(self, master: str, cluster_def: Any, job: str | None) -> None:
        system = tpu_system_metadata._query_tpu_system_metadata(master, cluster_def)
        if not system.num_cores:
            raise ValueError(f"TPU embeddings need a TPU, and the master {master!r} has none.")
        job = job or tpu_system_metadata.master_job(master, cluster_def)
        prefix = f"/job:{job}" if job else ""
        self.hosts = [f"{prefix}/replica:0/task:{i}/device:CPU:0" for i in range(system.num_hosts)]
        self.num_cores, self.num_cores_per_host = system.num_cores, system.num_of_cores_per_host

    def _optimizer(self, table: str) -> embedding_parameters.OptimizationParameters:
        own = self.table_to_config_dict[table].optimization_parameters
        chosen = own or self.optimization_parameters
        embedding_configs.check_optimizer(chosen)
        return chosen

    def _describe(self, name: str) -> None:
        table, proto = self.table_to_config_dict[name], self.config_proto
        for feature in self.table_to_features_dict[name]:
            shape = self._shape(feature)
            proto.feature_descriptor.add(table_id=len(proto.table_descriptor), input_shape=shape)
        rows = max(table.vocabulary_size, len(self.hosts))
        described = proto.table_descriptor.add(
            name=name, vocabulary_size=rows, dimension=table.dimension
        )
        settings = described.optimization_parameters
        self._optimizer(name).describe(settings)
        if table.learning_rate:
            settings.learning_rate.constant = table.learning_rate
        elif table.learning_rate_fn:
            settings.learning_rate.dynamic.tag = self._rate_functions.index(table.learning_rate_fn)
        if table.hot_id_replication:
            replication = settings.hot_id_replication_configuration
            replication.status = replication.ENABLED

    def _shape(self, feature: str) -> list[int]:
        length = self.feature_to_config_dict[feature].max_sequence_length
        return [self.batch_size_per_core, length] if length else [self.batch_size_per_core]

    def activation_shape(self, feature: str) -> list[int]:
        """Returns the shape of a feature's embeddings on one core."""
        table = self.table_to_config_dict[self.feature_to_config_dict[feature].table_id]
        return [*self._shape(feature), table.dimension]

    def create_variables_and_ops(
        self,
        embedding_variable_name_by_table: Mapping[str, str] | None = None,
        slot_variable_names_by_table: Mapping[str, Any] | None = None,
    ) -> VariablesAndOps:
        """Makes each table's variables and slots, sharded over the hosts, under any given names."""
        weights, slots = {}, {}
        for table, config in self.table_to_config_dict.items():
            optimizer = self._optimizer(table)
            kind, name = optimizer.kind, (embedding_variable_name_by_table or {}).get(table, table)
            names = (slot_variable_names_by_table or {}).get(table)
            names = names or [f"{table}/{suffix}" for suffix in kind.slots]
            starts = [getattr(optimizer, kind.first_slot_value, 0.0), 0.0]
            weights[table] = self._shards(name, config, config.initializer)
            made = [
                self._shards(each, config, _v1.constant_initializer(start))
                for each, start in zip(names, starts, strict=False)
            ]
            slots[table] = type(kind.slots)(*made) if made else None
        return VariablesAndOps(
            weights,
            slots,
            functools.partial(self._transfers, "Load", weights, slots),
            functools.partial(self._transfers, "Retrieve", weights, slots),
        )

    def _shards(self, name: str, config: Any, initializer: Any) -> list[Any]:
        """Makes a variable's part for each host. A host without rows gets one that is not saved."""
        rows, hosts = config.vocabulary_size, len(self.hosts)
        make = functools.partial(_v1.get_variable, initializer=initializer, trainable=False)

        def host_of(op: Any) -> str:
            return self.hosts[int(op.name.rpartition("/part_")[2].partition("/")[0])]

        with tf.compat.v1.device(host_of):
            partitioner = _v1.fixed_size_partitioner(min(rows, hosts))
            shards = list(make(name, [rows, config.dimension], partitioner=partitioner))
        for host in range(rows, hosts):
            with tf.device(self.hosts[host]):
                local = [_v1.GraphKeys.LOCAL_VARIABLES]
                shards.append(
                    make(f"dummy_{host}_{name}", [1, config.dimension], collections=local)
                )
        return shards

    def _transfers(
        self, way: str, weights: Mapping[str, list[Any]], slots: Mapping[str, Any]
    ) -> list[Any]:
        """Makes the ops that copy each host's parts to the TPU, or back."""
        ops: list[Any] = []
        for table in weights:
            op = f"{way}TPUEmbedding{self._optimizer(table).kind.op}Parameters"
            table_slots = slots[table] or ()
            for host, variables in enumerate(zip(weights[table], *table_slots, strict=True)):
                # Only the first op carries the configuration.
                config = None if ops else self.config_proto.SerializeToString()
                place = {"table_name": table, "num_shards": len(self.hosts), "shard_id": host}
                names = [each.name for each in op_def_registry.get(op).input_arg]
                with tf.device(self.hosts[host]):
                    inputs = dict(zip(names, variables, strict=False))
                    made = getattr(tf.raw_ops, op)(**inputs, **place, config=config)
                    if way == "Retrieve":
                        made = tf.group(*map(_v1.assign, variables, tf.nest.flatten(made)))
                ops.append(made)
        return ops

    def generate_enqueue_ops(
        self,
        enqueue_datas_list: Sequence[Mapping[str, Any]],
        mode_override: str | None = None,
        ragged: bool = False,
    ) -> list[Any]:
        """Returns an op for each core that sends its batch, of (Ragged)EnqueueData by feature."""
        tables = (self.feature_to_config_dict[name].table_id for name in self._features)
        combiners = [self.table_to_config_dict[table].combiner or "sum" for table in tables]
        ops = []
        for core, batch in enumerate(enqueue_datas_list):
            if unmatched := batch.keys() ^ self.feature_to_config_dict.keys():
                raise ValueError(f"The batch and the configs differ in {sorted(unmatched)}.")
            with tf.device(batch[self._features[0]].embedding_indices.device):
                columns = (self._enqueued(name, batch[name], ragged) for name in self._features)
                samples, ids, weights = map(list, zip(*columns, strict=True))
                ops.append(
                    tf.raw_ops.EnqueueTPUEmbeddingArbitraryTensorBatch(
                        sample_indices_or_row_splits=samples,
                        embedding_indices=ids,
                        aggregation_weights=weights,
                        mode_override=mode_override or "unspecified",
                        device_ordinal=core % self.num_cores_per_host,
                        combiners=combiners,
                    )
                )
        return ops

    def _enqueued(self, feature: str, data: Any, ragged: bool) -> Any:
        """Returns a feature's places, ids and weights as the op takes them.

        An empty tensor stands for what is absent. A sequence's places have three columns.
        """
        ids, samples, weights = data
        if samples is None or (not ragged and samples.shape[1] == 1):
            samples = tf.zeros([0], tf.int64)
        elif not ragged and samples.shape[1] == len(self._shape(feature)) == 2:
            samples = tf.pad(samples, [[0, 0], [0, 1]])
        return samples, ids, tf.zeros([0]) if weights is None else weights

    def get_activations(self) -> dict[str, tf.Tensor]:
        """Returns each feature's embeddings, as a core receives them."""
        config = self.config_proto.SerializeToString()
        found = tf.raw_ops.RecvTPUEmbeddingActivations(
            num_outputs=len(self._features), config=config
        )
        return dict(zip(self._features, found, strict=True))

    def generate_send_gradients_op(
        self, feature_to_gradient_dict: Mapping[str, tf.Tensor], step: Any = None
    ) -> tf.Operation:
        """Returns the op that has the tables updated, with the learning rates of this step."""
        return tf.raw_ops.SendTPUEmbeddingGradients(
            inputs=[feature_to_gradient_dict[name] for name in self._features],
            learning_rates=[tf.cast(rate(step), tf.float32) for rate in self._rate_functions],
            config=self.config_proto.SerializeToString(),
        )
