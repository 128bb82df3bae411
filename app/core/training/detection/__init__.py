"""What a table says about how it must be validated: copies, time, subjects, row counters and leaks.

Each search starts with a cheap test on a sample. Only what passes it is tried with a small booster.
"""
