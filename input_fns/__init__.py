"""Builds input_fns that obey a TPU's rules.

A *source* is an opened data set. It hands out *items*, such as row numbers, and knows how to load
them. The *pipeline* batches the items and turns them into features. Follow a CSV file:

1. `opening` has `open_source`. It checks the settings, and `detect` tells the file's format.
2. The format opens a source from `sources`: here `sources.tables`, whose docstring goes on with the
   files that read, fit and convert the rows. `reading` has what all formats need to read files,
   and `base` the classes that they extend, and what a run keeps of its data in `data.json`.
3. `builder` has `input_fn_builder`. Its input_fn has `batches` choose the rest at each call.
4. `order` shuffles the row numbers by seed and epoch, and gives each host its share.
5. `pipeline` batches the numbers, fetches their rows, has the source finish them into features,
   and adds the padding mask. On the way, `augmentation` may change images, and `preprocess`
   applies a user's function. Last, `labels` names several labels, and numbers classes from 0.

On the way back, for predictions:

- `export_inputs` says what an export takes, and how its graph gets from there to the features.
- `streams` reads data in that form for the predict command.

Beside that path:

- `cache` holds decoded examples in memory.
- `diagnosis` reads what the model would get, to find a NaN or a wrong label.
- `feature_columns` hashes, looks up and crosses raw features, as `tf.feature_column`s say.
- `shapes` has `set_static_shapes`, for datasets that users batch themselves.
"""

from estimator_kit.installation import install as _install

_install()

from estimator_kit.contract.keys import (  # noqa: E402
    LABEL_MASK_KEY,
    MASK_KEY,
    WEIGHT_KEY,
    split_mask,
)
from input_fns.builder import input_fn_builder  # noqa: E402
from input_fns.feature_columns import with_feature_columns  # noqa: E402
from input_fns.opening import open_source  # noqa: E402
from input_fns.shapes import set_static_shapes  # noqa: E402

__all__ = [
    "LABEL_MASK_KEY",
    "MASK_KEY",
    "WEIGHT_KEY",
    "input_fn_builder",
    "open_source",
    "set_static_shapes",
    "split_mask",
    "with_feature_columns",
]
