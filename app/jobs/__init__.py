"""Fits and other heavy work, run away from the serving process."""
