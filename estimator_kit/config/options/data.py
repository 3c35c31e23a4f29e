"""The options from which the train command builds input_fns. Each docstring is a group's title."""

from dataclasses import dataclass

from estimator_kit.config.options.option import option
from estimator_kit.contract import parts

# The formatter would give each argument a line, and hide that these are tables.
# fmt: off

@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """Data and your own functions"""

    train_data: str | None = option(None, "DATA", "[A file, folder, glob, comma list or "
        "`name@N`](data.md#formats), or `module:attr` of a function that returns a Dataset",
        unset="generated images")
    eval_data: str | None = option(None, "DATA", "The data to evaluate on, in the same forms")
    eval_fraction: float | None = option(None, "X", "[Holds out](data.md#holding-out-data) this "
        "share of `--train-data` to evaluate on, such as 0.2", needs="train_data",
        instead_of="eval_data", gives_way=True)
    limit: int | None = option(None, "N",
        "Uses the first N examples of each data set. Class folders take turns", 1)
    shuffle_buffer: int | None = option(None, "N",
        "Examples of records or a Dataset that are mixed at a time", 1, unset="about 32 MiB")
    preprocess: str | None = option(None, "module:attr",
        "A [function of each example](data.md#shapes)")
    augment: tuple[str, ...] | None = option(None, "NAME,...", "[Random changes]"
        "(pretrained.md#augmentation) to training images: `crop`, `flip` or `colour`")
    feature_columns: str | None = option(None, "module:attr", "A list of [`tf.feature_column`s]"
        "(feature-columns.md), or a function that returns one", gives_way=True)
    model_fn: str | None = option(None, "module:attr", "Your own model_fn", instead_of="model")
    input_fn: str | None = option(None, "module:attr",
        "Your own input_fn. If it takes `mode`, it also evaluates", instead_of="train_data")
    eval_input_fn: str | None = option(None, "module:attr", "Your own input_fn to evaluate on",
        instead_of="eval_data")


@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    """Reading the data"""

    data_format: str | None = option(None, "NAME", "The [format](data.md#formats) of the files",
        choices=parts.FORMATS, unset="detected")
    label_column: str | None = option(None, "NAME",
        "The column or feature to predict, or [several columns](table-data.md#several-labels)",
        unset="one named like `label`")
    weight_column: str | None = option(None, "NAME",
        "How much each example counts, in the loss and the metrics")
    features: tuple[str, ...] | None = option(None, "NAME,...", "The columns or "
        "[features](data.md#records) to use, as in `age,town` or `image:pixels[28x28]`",
        unset="all")
    ignore_features: tuple[str, ...] | None = option(None, "NAME,...",
        "The columns or features to leave out")
    categorical_columns: tuple[str, ...] | None = option(None, "NAME,...",
        "Columns of categories that look like numbers or dates")
    id_columns: tuple[str, ...] | None = option(None, "NAME[:N],...",
        "Columns of [ids](table-data.md#ids-and-crosses) to embed: looked up, or "
        "hashed into N rows")
    list_columns: tuple[str, ...] | None = option(None, "NAME[:N],...",
        "Columns with several ids in each cell")
    bucket_columns: tuple[str, ...] | None = option(None, "NAME[:N],...",
        "Numbers that are also cut into N ranges, by default 10")
    crosses: tuple[str, ...] | None = option(None, "A+B[:N],...",
        "Columns whose combinations get a weight each, in at most N rows, by default 100000")
    text_column: tuple[str, ...] | None = option(None, "NAME[,NAME]",
        "The column of [text](text.md) to learn from, or a pair of them")
    encoding: str | None = option(None, "NAME",
        "The [encoding](data.md#encodings) of tables and text, such as `cp1251`", unset="detected")
    column_names: tuple[str, ...] | None = option(None, "NAME,...",
        "All columns of a table [without a header](table-data.md#a-table-without-a-header)",
        gives_way=True)
    decimal_mark: str | None = option(None, "NAME", "`point` or `comma`, in a table",
        unset="detected")
    date_order: str | None = option(None, "NAME",
        "`dmy` or `mdy`, for [dates](table-data.md#dates) such as `01/02/2024`", unset="detected",
        gives_way=True)
    image_size: tuple[int, ...] | None = option(None, "224x224",
        "Resizes images: one side, height and width, or those and the channels", 1,
        separators="xX\u00d7", unset="the images' own, or the pretrained model's")
    sequence_length: int | None = option(None, "N", "Pads or truncates variable-length features",
        1, unset="128 for text, and a table's longest list up to 64")
    tokens: str | None = option(None, "NAME", "What text is cut into", choices=("bytes", "words"),
        unset="`bytes`")
    vocabulary_size: int | None = option(None, "N", "Most values to tell apart", 1,
        unset="10000 words, 1000 categories or 2000000 ids")
    skip_bad_records: bool = option(False, "BOOL",
        "Skips and counts [bad records, rows and images](data.md#bad-input)")
    cache: bool = option(False, "BOOL", "Decodes the data once, and keeps it in memory")
