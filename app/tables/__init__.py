"""From bytes to typed columns, and the schema that maps columns to the core's arrays."""
