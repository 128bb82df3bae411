"""What trees split on: bins, and columns derived from others."""
