"""What a job is: its functions, Estimator, inputs and export. Used by train, check and predict."""
