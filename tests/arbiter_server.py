"""An OpenAI-compatible server on loopback, which plays whatever part a test gives it."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content):
    return 200, {"choices": [{"message": {"content": content}}]}


def choosing(variety):
    return completion(json.dumps({"reasoning": "Round and pitted.", "variety": variety}))


def candidates_in(request):
    return [entry["name"] for entry in json.loads(request["messages"][1]["content"][1]["text"])]


def last_candidate(request):
    return choosing(candidates_in(request)[-1])


def slowly(delay_s, play=last_candidate):
    return lambda request: time.sleep(delay_s) or play(request)


class ArbiterServer(ThreadingHTTPServer):
    """`play` takes a request and gives a status and a body, raw pieces, or None to hang up."""

    def __init__(self, play=last_candidate):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.play, self.requests, self.headers_seen = play, [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.path == "/v1/chat/completions"
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers_seen.append(self.headers)
        reply = self.server.play(request)
        with suppress(ConnectionError):
            if isinstance(reply, Iterator):
                self.wfile.writelines(reply)
            elif reply:
                self.send_response(reply[0])
                self.end_headers()
                self.wfile.write(json.dumps(reply[1]).encode())

    def log_message(self, *_):
        pass
