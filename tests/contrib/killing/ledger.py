"""A payment service that pays once for each key."""

from tests.contrib.killing import log


def pay(key, order):
    log.point("payment", key=key, order=order)
    return receipt(key, payments()[key])


def payments():
    """The order that each key has paid for."""
    return {each["key"]: each["order"] for each in reversed(log.read("payment"))}


def receipt(key, order):
    return f"receipt {key} for order {order}"
