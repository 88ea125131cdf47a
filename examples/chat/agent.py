"""A support agent. Like a model, it does not answer the same way twice."""

import random
import re


def order_in(said: list[str]) -> str | None:
    numbers = re.findall(r"order (\d+)", " ".join(said))
    return str(numbers[-1]) if numbers else None


def reply(said: list[str]) -> str:
    if "refund" not in said[-1].lower():
        return random.choice(["I am sorry to hear that.", "That should not happen."]) + " How can I help?"
    order = order_in(said[-random.choice([1, 2, 2, 3]) :])
    opening = random.choice(["Of course.", "Certainly."])
    return f"{opening} I have refunded order {order}." if order else f"{opening} Which order is it?"
