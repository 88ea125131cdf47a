"""Carts are in Redis, products and orders in PostgreSQL."""

import getpass
from typing import Any

import pg8000.native
import redis

import prices

carts = redis.Redis()


def query(sql: str, **values: object) -> list[list[Any]]:
    with pg8000.native.Connection(getpass.getuser(), database="postgres") as database:
        return list(database.run(sql, **values) or [])


def products() -> list[dict[str, Any]]:
    rows = query("SELECT id, name, cents FROM products ORDER BY id")
    return [{"id": number, "name": name, "cents": cents} for number, name, cents in rows]


def cart(visitor: str) -> dict[str, Any]:
    known = {product["id"]: product for product in products()}
    items = [known[int(number)] for number in carts.lrange(visitor, 0, -1)]
    return {"visitor": visitor, "items": items, "total": prices.total([item["cents"] for item in items])}


def order(visitor: str, email: str) -> int:
    total = cart(visitor)["total"]
    rows = query("INSERT INTO orders (email, total) VALUES (:email, :total) RETURNING id", email=email, total=total)
    carts.delete(visitor)
    return int(rows[0][0])
