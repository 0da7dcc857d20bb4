"""What every request has to pass: its host, its origin, its rate and the token."""

from __future__ import annotations

import hmac
import socket
from collections.abc import Collection
from urllib.parse import urlencode

from limits import RateLimitItemPerSecond, storage, strategies
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edge.files import sha256

# A page asks about ten times a second, and review loads some thirty pictures at once.
REQUESTS = RateLimitItemPerSecond(200)
COOKIE = "edge-grade"
# The page's own files, which hold nothing of the line.
OPEN_PATHS = ("/sign-in", "/page-settings", "/static/")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
        "frame-ancestors 'self'; form-action 'self'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def refusal(status: int, why: str) -> Response:
    return JSONResponse({"detail": why}, status)


def same_secret(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())


def cookie_for(token: str) -> str:
    """A token may hold characters that a cookie cannot."""
    return sha256(f"cookie {token}".encode())


class Guard:
    def __init__(self, app: ASGIApp, names: Collection[str], token: str | None) -> None:
        self._app, self._token = app, token
        own = socket.gethostname()
        self._names = {name.lower() for name in (*names, "localhost", own, f"{own}.local")}
        self._limiter = strategies.FixedWindowRateLimiter(storage.MemoryStorage())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        refused = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refused or self._app)(scope, receive, send_guarded)

    def _refusal(self, request: Request) -> Response | None:
        if not self._limiter.hit(REQUESTS, request.client.host if request.client else ""):
            return refusal(429, f"One address may ask {REQUESTS.amount} times a second.")
        # Another site's name can be made to point here, and its pages would then count as ours.
        host = request.headers.get("host", "")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name.lower() not in self._names and name != request.scope["server"][0]:
            return refusal(400, "This is not the console's host name. Add it to console.names.")
        if request.method not in ("GET", "HEAD"):
            origin = request.headers.get("origin", f"//{host}").partition("//")[2]
            site = request.headers.get("sec-fetch-site", "none")
            if origin != host or site not in ("same-origin", "none"):
                return refusal(403, "Another site's page cannot make changes here.")
        if self._token and not request.scope["path"].startswith(OPEN_PATHS):
            bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
            cookie = request.cookies.get(COOKIE, "")
            if same_secret(bearer, self._token) or same_secret(cookie, cookie_for(self._token)):
                return None
            if request.scope["path"] == "/":
                return RedirectResponse("/static/sign-in.html")
            if request.headers.get("sec-fetch-mode") == "navigate":
                asked = urlencode({"next": f"{request.url.path}?{request.url.query}"})
                return RedirectResponse(f"/static/sign-in.html?{asked}")
            return refusal(401, "Give the console's token, as 'Authorization: Bearer TOKEN'.")
        return None
