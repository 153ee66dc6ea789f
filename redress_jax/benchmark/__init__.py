"""Named datasets, the paper's protocol, and `compare`."""
