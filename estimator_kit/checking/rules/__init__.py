"""The rules of `check`. Each module looks for one kind of fault in a built graph."""
