"""Stands in for a payment provider: outside our database, and with idempotency keys."""

import sqlite3
from contextlib import closing

from django.conf import settings


def refund(order: int, *, idempotency_key: str) -> str:
    with closing(_ledger()) as ledger, ledger:
        ledger.execute("INSERT OR IGNORE INTO refunds VALUES (?, ?)", [idempotency_key, order])
        number, paid = ledger.execute(
            "SELECT rowid, order_number FROM refunds WHERE key = ?", [idempotency_key]
        ).fetchone()
    return f"receipt {number} for order {paid}"


def refunded_orders() -> list[int]:
    with closing(_ledger()) as ledger:
        rows = ledger.execute("SELECT order_number FROM refunds ORDER BY rowid")
        return [order for (order,) in rows]


def _ledger() -> sqlite3.Connection:
    ledger = sqlite3.connect(settings.SUPPORT_LEDGER)  # type: ignore[misc]
    ledger.execute("CREATE TABLE IF NOT EXISTS refunds (key TEXT PRIMARY KEY, order_number INT)")
    return ledger
