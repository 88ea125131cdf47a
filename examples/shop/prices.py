FREE_SHIPPING_FROM = 1000


def total(prices: list[int]) -> int:
    goods = sum(prices)
    return goods + (0 if goods == 0 or goods >= FREE_SHIPPING_FROM else 390)


def shown(cents: int) -> str:
    return f"€{cents // 100}.{cents % 100:02}"
