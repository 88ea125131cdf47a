"""Gives out one-time codes, and has the page on which they are entered."""

import json
import secrets
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

STYLE = "<style>body { margin: 3rem; font: 20px sans-serif } input, button { font: inherit; padding: .4rem }</style>"
FORM = "<form method=post><label>Code <input name=code size=30></label> <button>Sign in</button></form>"
confirmed: dict[str, bool] = {}


class Handler(BaseHTTPRequestHandler):
    def answer(self, body: object) -> None:
        is_page = isinstance(body, str)
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if is_page else "application/json")
        self.end_headers()
        self.wfile.write((f"<!doctype html>{STYLE}{body}" if is_page else json.dumps(body)).encode())

    def do_GET(self) -> None:
        if self.path.startswith("/codes/"):
            self.answer({"confirmed": confirmed.get(self.path.removeprefix("/codes/"), False)})
        else:
            self.answer(f"<h1>Sign in a device</h1>{FORM}")

    def do_POST(self) -> None:
        code = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()).get("code", [""])[0]
        if self.path == "/codes":
            code = "-".join(secrets.token_hex(3)[:5].upper() for _ in range(4))
            confirmed[code] = False
            self.answer({"code": code})
        elif code in confirmed:
            confirmed[code] = True
            self.answer("<h1>You are signed in</h1>Go back to your terminal.")
        else:
            self.answer(f"<h1>That code is not known</h1>{FORM}")


ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
