"""Serves the console on a thread of its own."""

from __future__ import annotations

import ipaddress
import logging
import socket
import threading
from importlib import import_module
from typing import TYPE_CHECKING

from edge.errors import ConfigError
from edge.settings.config import ConsoleConfig
from edge.settings.secrets import secret
from edge.status.station import Station

if TYPE_CHECKING:
    import uvicorn

log = logging.getLogger(__name__)

TOKEN_VARIABLE, MIN_TOKEN_LENGTH = "EDGE_CONSOLE_TOKEN", 16
MAX_CONNECTIONS = 200


def console_token(config: ConsoleConfig) -> str | None:
    token = secret(TOKEN_VARIABLE)
    if (token or not _is_loopback(config.host)) and len(token or "") < MIN_TOKEN_LENGTH:
        raise ConfigError(
            f"A console at {config.host} needs a token of at least {MIN_TOKEN_LENGTH} characters "
            f"in {TOKEN_VARIABLE}. openssl rand -hex 16 makes one."
        )
    return token


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Console:
    """A port that is taken costs the console, and not the grading."""

    def __init__(self, config: ConsoleConfig) -> None:
        self._config, self._token = config, console_token(config) if config.enabled else None
        self._server: uvicorn.Server | None = None
        # Its libraries load while the models do.
        self._thread = threading.Thread(
            target=import_module, args=["edge.console.app"], daemon=True
        )
        if config.enabled:
            self._thread.start()

    def serve(self, station: Station) -> None:
        if not self._config.enabled:
            return
        self._thread.join()
        import uvicorn

        from edge.console.app import new_app

        host, port = self._config.host, self._config.port
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            log.error("No console at %s:%d: %s. See console.port.", host, port, error.strerror)
            return
        # Or each answer would wait 40 ms for the acknowledgement of its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        settings = uvicorn.Config(
            new_app(station, self._token),
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(settings)
        self._thread = threading.Thread(
            target=self._server.run, args=([listener],), name="console", daemon=True
        )
        self._thread.start()
        log.info("The console is at http://%s:%d/", f"[{host}]" if ":" in host else host, port)

    def close(self) -> None:
        if self._server:
            self._server.should_exit = True
        if self._thread.is_alive():
            self._thread.join(timeout=3)
