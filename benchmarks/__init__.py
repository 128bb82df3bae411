"""Benchmarks that run boostd beside its peers."""
