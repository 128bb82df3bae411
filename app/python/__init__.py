"""boostd from Python: estimators that run the engine in process, and a client of the service."""
