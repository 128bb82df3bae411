"""Immutable models in memory, written through to a database."""
