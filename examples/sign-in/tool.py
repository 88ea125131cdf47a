"""A command that signs in through the browser."""

import json
import time
from urllib.request import urlopen

ACCOUNTS = "http://localhost:8000"


def instructions(code: str) -> str:
    return f"Open {ACCOUNTS}/device in your browser.\nWhen it asks for your one-time code, enter {code}"


def main() -> None:
    code = json.load(urlopen(f"{ACCOUNTS}/codes", b""))["code"]
    print(instructions(code))
    while not json.load(urlopen(f"{ACCOUNTS}/codes/{code}"))["confirmed"]:
        time.sleep(0.2)
    print("\033[32mWelcome.\033[0m")


if __name__ == "__main__":
    main()
