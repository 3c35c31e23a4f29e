"""What `check` needs to take a script's Estimator apart and name its lines."""
