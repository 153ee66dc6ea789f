"""Writing files safely: atomic replacement, the folders of results, and the cache."""
