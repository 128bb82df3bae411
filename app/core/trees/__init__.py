"""Growing one tree from histograms. Start at `grower`; `workspace` describes the memory that all stages use.

`layout` arranges the binned table once. For each tree, `fixed_point` quantizes the gradients, and then a loop
in `policies` repeats the two steps in `nodes`:

1. Find the best splits of the new nodes: `split_search` builds each `histogram`, and `splitting` scans it.
2. Split the chosen node, and divide its rows: `partition` and `leaf_ids`.

`finalize` writes the tree out and `leaves` gives it values. `tasks` and `thread_team` share out the work.
"""
