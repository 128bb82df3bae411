"""What compiled code stands on: the compiler and its cache, a few instructions, and threads."""
