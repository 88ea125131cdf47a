import json
import traceback
import uuid
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import store
from prices import shown

STYLE = """
body { max-width: 36rem; margin: 3rem auto; font: 20px sans-serif; color: #222 }
form, p { display: flex; justify-content: space-between; align-items: center; margin: .6rem 0 }
button, input { font: inherit; padding: .4rem .8rem; border: 1px solid #999; border-radius: .4rem }
"""


def shop(visitor: str) -> str:
    cart = store.cart(visitor)
    offers = "".join(
        f'<form method=post action=/add>{shown(one["cents"])}'
        f'<button name=product value={one["id"]}>Add {escape(one["name"])}</button></form>'
        for one in store.products()
    )
    items = "".join(f'<p>{escape(one["name"])}<span>{shown(one["cents"])}</span>' for one in cart["items"])
    pay = "<form method=post action=/pay><label>Email <input name=email></label><button>Pay</button></form>"
    return f'<h1>Tea shop</h1>{offers}<h2>Cart</h2>{items}<p><b>Total</b><b>{shown(cart["total"])}</b></p>{pay}'


class Handler(BaseHTTPRequestHandler):
    def answer(self, status: int, body: object) -> None:
        is_page = isinstance(body, str)
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8" if is_page else "application/json")
        self.send_header("Set-Cookie", f"visitor={self.visitor}")
        if status == 303:
            self.send_header("Location", "/")
        self.end_headers()
        self.wfile.write((f"<!doctype html><style>{STYLE}</style>{body}" if is_page else json.dumps(body)).encode())

    def do_GET(self) -> None:
        self.visitor = self.headers.get("Cookie", "").partition("visitor=")[2][:32] or uuid.uuid4().hex
        form = parse_qs(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
        try:
            if self.path == "/api/products":
                self.answer(200, store.products())
            elif self.path == "/api/cart":
                self.answer(200, store.cart(self.visitor))
            elif self.path == "/add":
                store.carts.rpush(self.visitor, int(form["product"][0]))
                self.answer(303, "")
            elif self.path == "/pay":
                number = store.order(self.visitor, form["email"][0])
                self.answer(200, f"<h1>Thank you</h1>Your order is number {number}.")
            else:
                self.answer(200, shop(self.visitor))
        except Exception:
            traceback.print_exc()
            self.answer(500, "<h1>Something went wrong</h1>Nothing was ordered.")

    do_POST = do_GET


ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
