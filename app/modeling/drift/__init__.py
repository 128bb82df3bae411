"""Whether the rows that a model is asked about still look like those that it learnt from.

profile.py   counts rows into bins; a model keeps the counts of its training rows
findings.py  tests other counts against those
sampling.py  takes the rows to count from live predictions
"""
