"""Using an ensemble. `predictor` and `explainer` are the ways in, and the rest are their kernels."""
