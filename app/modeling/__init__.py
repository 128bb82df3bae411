"""Between a request body and the core: fitting a model, asking it, and keeping it in a file."""
