"""Growing one tree. `grower` is the way in, and `workspace` describes what the other modules share."""
