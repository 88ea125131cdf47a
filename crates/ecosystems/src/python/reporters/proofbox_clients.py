"""Records the requests that tests make through Flask's, Django's and httpx's clients, or to this machine with requests.

If proofbox has selected variants of a request, it also sends those after it, and records every answer.
"""

import copy
import io
import os
import re
from json import dumps, loads
from typing import Any, Dict, List, Optional, Tuple
from urllib.parse import quote, unquote, urlsplit

PATH, SELECTED = "/proofbox/out/requests", "/proofbox/select/requests"
CREDENTIAL = re.compile(r"(?i)^(?!.*csrf).*(auth|cookie|token|api.?key|session)")
OWN_HOSTS = ("localhost", "127.0.0.1", "::1", "testserver", "test")
MAX_BODY = 20000
MAX_RECORDS = 2000

Request = Dict[str, Any]
# The status, the place that it redirects to, and the body.
Answer = Tuple[int, str, bytes]

_open, _write, _close = os.open, os.write, os.close
variants: Optional[Dict[str, List[Request]]] = None
if os.path.exists(SELECTED):
    with open(SELECTED, "rb") as selected:
        variants = loads(selected.read())
counts: Dict[str, int] = {}


class Recording:
    """One request of a test, and its variants."""

    def __init__(self, method: str, target: str, body: Any, headers: Dict[str, Any]) -> None:
        self.test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0] or os.environ.get("PROOFBOX_TEST", "")
        self.credentials = [name for name, value in headers.items() if value and CREDENTIAL.match(name)]
        text = body[:MAX_BODY].decode(errors="replace") if isinstance(body, bytes) else ""
        self.request = {"method": method, "target": target, "body": text, "has_credentials": bool(self.credentials)}
        own = f"{method} {target} {int(bool(self.credentials))} {text}"
        counts[self.test + own] = counts.get(self.test + own, 0) + 1
        self.key = f"{self.test} {own} {counts[self.test + own]}"
        self.variants = variants.pop(own, []) if variants else []

    def note(self, answer: Answer, variant: Optional[Request] = None) -> None:
        line = {
            "origin": self.test,
            "key": self.key + (dumps(variant, sort_keys=True) if variant else ""),
            "request": variant or self.request,
            "is_variant": variant is not None,
            "is_anonymous": bool(variant and self.credentials and not variant["has_credentials"]),
            "status": answer[0],
            "location": answer[1],
            "body": answer[2][:MAX_BODY].decode(errors="replace"),
        }
        if len(counts) <= MAX_RECORDS:
            file = _open(PATH, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            _write(file, dumps(line).encode() + b"\n")
            _close(file)

    def headers_of(self, variant: Request, headers: Any) -> Dict[str, Any]:
        dropped = ["content-length", "Content-Length"] + ([] if variant["has_credentials"] else self.credentials)
        return {name: value for name, value in headers.items() if name not in dropped}

    def run(self, send: Any, read: Any, vary: Any) -> Any:
        """`send` makes the test's own request, `read` gives a response's answer, and `vary` sends a variant."""
        if variants is None:
            self.note((0, "", b""))
            return send()
        try:
            response = send()
        except Exception:
            self.note((500, "", b""))
            raise
        self.note(read(response))
        for variant in self.variants:
            try:
                self.note(read(vary(variant)), variant)
            except Exception:
                self.note((500, "", b""), variant)
        return response


def through_wsgi(environ: Dict[str, Any], body: Any, send: Any, read: Any, is_forced: bool = False) -> Any:
    """`send` takes an environment, and whether the request may keep a user that the client forces."""
    original, query = dict(environ), environ.get("QUERY_STRING")
    target = quote(environ.get("PATH_INFO", ""), encoding="latin-1") + (f"?{query}" if query else "")
    headers = {name: value for name, value in environ.items() if name.startswith("HTTP_")}
    recording = Recording(environ["REQUEST_METHOD"], target, body, {**headers, "forced-auth": is_forced})

    def vary(variant: Request) -> Any:
        (path, _, query), is_same = variant["target"].partition("?"), variant["body"] == recording.request["body"]
        sent = (body or b"") if is_same else variant["body"].encode()
        own = {**recording.headers_of(variant, original), "wsgi.input": io.BytesIO(sent), "QUERY_STRING": query}
        own.pop("werkzeug.request", None)
        own.update(PATH_INFO=unquote(path, "latin-1"), CONTENT_LENGTH=str(len(sent)))
        return send(own, variant["has_credentials"])

    return recording.run(lambda: send(environ, True), read, vary)


def attach_to_werkzeug(module: Any) -> None:
    run_wsgi_app = module.run_wsgi_app

    def run(app: Any, environ: Any, buffered: bool = False) -> Any:
        def send(own: Any, _: bool) -> Any:
            return run_wsgi_app(app, own, buffered or variants is not None)

        def read(response: Any) -> Answer:
            return int(response[1][:3]), response[2].get("Location", ""), b"".join(response[0])

        if not isinstance(environ, dict) or "REQUEST_METHOD" not in environ:
            return run_wsgi_app(app, environ, buffered)
        return through_wsgi(environ, getattr(environ.get("wsgi.input"), "getvalue", bytes)(), send, read)

    module.run_wsgi_app = run


def attach_to_django(module: Any) -> None:
    handle = module.ClientHandler.__call__

    def call(handler: Any, environ: Any) -> Any:
        def send(own: Any, keeps_user: bool) -> Any:
            # Django REST framework forces a user in its handler.
            used = handler if keeps_user else copy.copy(handler)
            if not keeps_user:
                vars(used).update(_force_user=None, _force_token=None, _middleware_chain=None)
            return handle(used, own)

        def read(response: Any) -> Answer:
            return response.status_code, response.get("Location", ""), getattr(response, "content", b"")

        payload = getattr(environ.get("wsgi.input"), "_FakePayload__content", io.BytesIO())
        return through_wsgi(environ, payload.getvalue(), send, read, bool(getattr(handler, "_force_user", None)))

    module.ClientHandler.__call__ = call


def attach_to_httpx(module: Any) -> None:
    send, send_later = module.Client._send_single_request, module.AsyncClient._send_single_request

    def begin(request: Any) -> Recording:
        return Recording(request.method, request.url.raw_path.decode(), vars(request).get("_content"), request.headers)

    def varied(recording: Recording, request: Any, variant: Request) -> Any:
        url = request.url.copy_with(raw_path=variant["target"].encode())
        headers = recording.headers_of(variant, request.headers)
        return type(request)(request.method, url, headers=headers, content=variant["body"].encode())

    def read(response: Any) -> Answer:
        return response.status_code, response.headers.get("location", ""), response.read()

    def send_now(client: Any, request: Any) -> Any:
        if request.url.host not in OWN_HOSTS:
            return send(client, request)
        own = begin(request)
        return own.run(lambda: send(client, request), read, lambda one: send(client, varied(own, request, one)))

    async def send_async(client: Any, request: Any) -> Any:
        recording, response = begin(request), await send_later(client, request)
        if request.url.host in OWN_HOSTS and variants is None:
            recording.note((0, "", b""))
        elif request.url.host in OWN_HOSTS:
            await response.aread()
            recording.note(read(response))
            for variant in recording.variants:
                try:
                    other = await send_later(client, varied(recording, request, variant))
                    await other.aread()
                    recording.note(read(other), variant)
                except Exception:
                    recording.note((500, "", b""), variant)
        return response

    module.Client._send_single_request, module.AsyncClient._send_single_request = send_now, send_async


def attach_to_requests(module: Any) -> None:
    send = module.HTTPAdapter.send

    def send_own(adapter: Any, request: Any, *args: Any, **options: Any) -> Any:
        def vary(variant: Request) -> Any:
            other = request.copy()
            other.prepare_headers(recording.headers_of(variant, request.headers))
            other.url = f"{url.scheme}://{url.netloc}{variant['target']}"
            other.prepare_body(variant["body"].encode(), None)
            return send(adapter, other, *args, **options)

        def read(response: Any) -> Answer:
            return response.status_code, response.headers.get("location", ""), response.content

        url, body = urlsplit(request.url), request.body.encode() if isinstance(request.body, str) else request.body
        if url.hostname not in OWN_HOSTS:
            return send(adapter, request, *args, **options)
        recording = Recording(request.method, request.path_url, body, request.headers)
        return recording.run(lambda: send(adapter, request, *args, **options), read, vary)

    module.HTTPAdapter.send = send_own


def attach(module: Any) -> None:
    package = module.__name__.split(".")[0].rstrip("2")
    try:
        if variants is not None or os.path.exists(PATH):
            globals()[f"attach_to_{package}"](module)
    except AttributeError:
        # This version of the library is built in another way.
        pass
