"""A web server for the tests: `web.py FOLDER` serves FOLDER/www over HTTP and HTTPS, and logs to FOLDER/requests."""

import gzip
import itertools
import json
import ssl
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

folder = sys.argv[1]
counter = itertools.count(1)
release = threading.Event()


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, body, **headers):
        self.send_response(200)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = json.dumps({"method": self.command, "path": self.path, "headers": headers, "body": body})
        with open(f"{folder}/requests", "a") as log:
            print(request, file=log)
        path = self.path.split("?")[0]
        if path.startswith("/echo"):
            self.answer(request.encode(), X_Seen=headers.get("authorization", ""), Set_Cookie="session=cookie-value")
        elif path == "/gzip":
            self.answer(gzip.compress(request.encode()), Content_Encoding="gzip")
        elif path == "/login":
            self.answer(b'{"access_token": "issued-at-login"}')
        elif path == "/count":
            self.answer(f"{next(counter)}{body} ".encode())
        elif path == "/release":
            release.set()
            self.answer(b"")
        elif path == "/stream":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nfirst\n\r\n")
            release.wait()
            self.wfile.write(b"5\r\nlast\n\r\n0\r\n\r\n")
        elif headers.get("upgrade") == "websocket":
            self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
            self.wfile.write(self.rfile.readline().upper())
            self.close_connection = True
        else:
            super().do_GET()

    do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass


servers = [ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=f"{folder}/www")) for _ in range(2)]
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(f"{folder}/server.pem")
servers[1].socket = context.wrap_socket(servers[1].socket, server_side=True, do_handshake_on_connect=False)
for server in servers:
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, daemon=True).start()
print(*(server.server_port for server in servers), flush=True)
sys.stdin.read()
