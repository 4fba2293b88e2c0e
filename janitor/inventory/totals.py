"""Keeps the running totals equal to the table `shares`. schema.py describes them."""

import sqlite3
from collections.abc import Collection

from janitor.inventory.schema import APART, TOTALLED, TOTALS


def change(db: sqlite3.Connection, sign: str, where: str) -> None:
    """Adds these shares to the totals, or with the sign "-" takes them away."""
    sums = ", ".join(f"{sign}sum({name})" for name in (*TOTALLED, "1"))
    added = ", ".join(f"{name} = {name} + excluded.{name}" for name in (*TOTALLED, "shares"))
    for table, keys in TOTALS.items():
        values = ", ".join(keys.values())
        changed = db.execute(
            f"""INSERT INTO {table} SELECT {values}, {sums} FROM shares
            WHERE {where} AND NOT {APART} GROUP BY {values}
            ON CONFLICT ({", ".join(keys)}) DO UPDATE SET {added}"""
        )
        if changed.rowcount and sign == "-":
            db.execute(f"DELETE FROM {table} WHERE shares = 0")


def view_with(columns: Collection[str]) -> str | None:
    """The smallest view of the totals that tells the values of these columns apart."""
    for table, keys in TOTALS.items():
        exact = {name for name, value in keys.items() if not value.startswith("iif")}
        if exact.issuperset(columns):
            return f"counted_{table}"
    return None
