"""What a long call is doing, as records of the logger "redress_jax". The command prints them."""

import logging

LOGGER = logging.getLogger("redress_jax")


def tell(*lines: str) -> None:
    for line in lines:
        LOGGER.info("%s", line)


def begin_job(title: str, number: int = 1, total: int = 1) -> None:
    LOGGER.info("[%d/%d] %s", number, total, title, extra={"job": (number, total)})


def count_epochs(count: int) -> None:
    LOGGER.debug("Trained for %d more epochs.", count, extra={"epochs": count})
