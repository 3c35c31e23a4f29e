"""Sources whose examples can be fetched by number, in any order."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf
from typing_extensions import override

from estimator_kit.contract.keys import LABEL_MASK_KEY
from input_fns import order
from input_fns.base import stores
from input_fns.base.data_source import LABELS, Source
from input_fns.base.findings import Findings
from input_fns.base.fitted_state import FittedState


class IndexedSource(Source):
    """A source whose items are row numbers, and whose `store` has the rows of each column."""

    def __init__(
        self,
        name: str,
        fitted_state: FittedState,
        findings: Findings,
        store: Mapping[str, stores.Rows],
    ) -> None:
        super().__init__(name, fitted_state, findings)
        self._store = store
        self._staged: dict[str, dict[str, str]] = {}

    @property
    @override
    def num_examples(self) -> int:
        return len(next(iter(self._store.values())))

    @override
    def stored_labels(self) -> stores.Array | None:
        labels = self._store.get(LABELS)
        if not isinstance(labels, np.ndarray) or LABEL_MASK_KEY in self._store:
            return None
        return labels if labels.ndim <= 2 and labels.dtype.kind in "biuf" else None

    @override
    def in_order(self) -> tf.data.Dataset:
        return tf.data.Dataset.range(self.num_examples)

    @override
    def shuffled(self, plan: order.Plan) -> tf.data.Dataset:
        return order.shuffled_numbers(self.num_examples, plan)

    @override
    def loader(self, staging_dir: str | None) -> stores.Gather:
        if staging_dir is None:
            return stores.gather_in_python(self._store)
        if staging_dir not in self._staged:
            self._staged[staging_dir] = {
                name: stores.stage(rows, staging_dir) for name, rows in self._store.items()
            }
        return stores.gather_from_files(self._store, self._staged[staging_dir])
