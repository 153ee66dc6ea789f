from redress_jax.cli.main import main

main()
