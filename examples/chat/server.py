"""The agent, behind the usual API for chats."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import agent


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        reply = agent.reply([message["content"] for message in messages if message["role"] == "user"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"role": "assistant", "content": reply}}]}).encode())


ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
