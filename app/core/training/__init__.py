"""From a data set and parameters to an ensemble. `booster` is the loop, and `fitting` the way in."""
