"""What the driver needs to run, save and export the graphs that Estimator builds."""
