"""The paper's protocol, and experiments on named datasets."""
