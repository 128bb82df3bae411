"""boostd: gradient boosting as a REST service."""

__version__ = "0.2.0"
