"""Writing files safely, the user's cache, and the model folder."""
