"""Tables whose features are one text or a pair, which `--text-column` names.

In reading order:

- `text_source` tokenizes the table once, and is the source.
- `text_fitting` learns the kind of label and the vocabulary, and `columns` holds the result.
- `words` reads a cell as text or as words, and `tokenizer` turns those into BERT's features.
- `list_labels` has the labels that are lists, such as a tag for each word.
- `text_encoder` tokenizes for an export, and puts its answers into words.
"""
