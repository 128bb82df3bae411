"""The kernels behind `predictor` and `explain`."""
