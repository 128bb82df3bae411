"""Boosting. Arrays in, arrays out; nothing here knows of HTTP, files or databases."""
