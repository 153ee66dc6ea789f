"""Train and compare methods on a named dataset: the same as `redress-jax run`. See --help."""

from redress_jax.cli.compiling import keeping_programs
from redress_jax.cli.main import script
from redress_jax.cli.run import run

if __name__ == "__main__":
    script(keeping_programs(run))
