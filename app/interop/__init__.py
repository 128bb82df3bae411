"""Other systems' model formats."""
