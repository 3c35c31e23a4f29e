"""What a job is: its functions, Estimator, inputs and export. Used by train, check and predict.

In reading order:

- `job` holds the functions and the options.
- `estimator` makes the TPUEstimator that runs them.
- `timetable` gives the steps at which to save, evaluate and end.
- `input_checks` learns about an input_fn, and `wrappers` sees through one that wraps a built one.
- `memory_checks` refuses a graph that cannot fit.
- `model_dir` checks the folder, and `stored_run` compares the job with the run in it.
- `origin` compares the weights that the two start from.
- `sharding` gives each worker its part of the input, and `same_data` compares their copies.
- `export` works out what the export takes.
"""
