"""How good a fit is: metrics, simpler models to compare it with, and cross-validation."""
