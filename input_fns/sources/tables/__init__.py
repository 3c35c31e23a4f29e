"""Tables: CSV, TSV, Parquet, JSON Lines and CoNLL files, and pandas or Arrow tables in memory.

A table is converted once, when it is opened, and training then fetches its rows by number. The
files that a CSV file passes, in order:

1. `formats` picks a reader and a source. `table_source` is that source, and runs steps 2 to 5.
2. `readers` (here `readers.delimited`) reads the file as *blocks* of Arrow columns. `cells` brings
   a column of any type to text.
3. `fitting` surveys the training table, and finds each column's role and vocabulary. The result is
   the `Schema` of `schema`. Other data skips this step, and takes the training table's schema.
4. `conversion` turns each block into a *chunk* of arrays, and refuses or skips bad rows. It reads
   numbers with `decimals` and `numerals`, and categories and ids with `vocabularies` and
   `id_cells`, and dates and lists of numbers with `parsing`.
5. `gathering` appends the chunks to temporary files, and measures the means and buckets that
   complete the schema.
6. For each batch, `input_fns.pipeline` fetches rows from those files, and `features` scales,
   one-hot encodes and crosses them in the graph.

The files that a prediction passes:

1. `table_encoder` keeps the schema with the run, and prepares raw columns for the export: those of
   a `Predictor`'s caller with `spelling`, and those of the predict command's files with `raw_rows`.
2. `export_graph` does in the export what step 4 does in Python, and ends in the same `features`.

A table whose features are text goes on in `input_fns.sources.text_columns`.
"""
