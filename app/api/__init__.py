"""The HTTP interface: routes, access, errors and metrics."""
