"""Run by test_devices.py on four devices: whole fits, in which the loops may move no data."""

import json
from functools import wraps

import jax
import numpy as np

import redress_jax as rj
from redress_jax.benchmark import options, trainer
from redress_jax.benchmark.generated import generate
from redress_jax.training import devices, loop, methods

NODES = 203
placed_by_check = []  # the numbers that went to the devices since each run of epochs began
steady = []  # those of the runs that were not the first of their procedure


def guarded(procedure):
    @wraps(procedure)
    def run(*arguments, **keywords):
        placed_by_check[:] = [0]
        with jax.transfer_guard("disallow"):
            result = procedure(*arguments, **keywords)
        # The data is placed for the first epochs, and what the judge needs at the first check.
        steady.extend(placed_by_check[2:])
        return result

    return run


def counted_placing(array, *axes, place=devices._placed):
    placed = place(array, *axes)
    if placed is not array and placed_by_check:
        placed_by_check[-1] += int(np.size(array))
    return placed


def counted_advance(*arguments, advance=loop.advance):
    placed_by_check.append(0)
    return advance(*arguments)


if __name__ == "__main__":
    methods.LIMITS = methods.EpochLimits(vanilla=30, patience=30, fair=30)
    options.DEFAULT_SCHEDULE = options.Schedule(10.0, 10, 30)
    devices._placed = counted_placing
    loop.advance = counted_advance
    methods.train_vanilla = guarded(methods.train_vanilla)
    methods.train_within_budget = guarded(methods.train_within_budget)
    trainer.train_at_fixed_weight = guarded(trainer.train_at_fixed_weight)

    data = generate(nodes=NODES, edges=900, features=8)
    rj.compare(data, backbone="gcn", method="redress,plus", recipe="paper")
    print(json.dumps({"devices": jax.device_count(), "placed": steady, "outputs": NODES * 6}))
