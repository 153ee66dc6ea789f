"""Reproduce the paper's tables and sweeps, and this project's own studies. See --help."""

from redress_jax.cli.main import script
from redress_jax.cli.reproduce import reproduce

if __name__ == "__main__":
    script(reproduce)
