"""Keys and passwords: where they come from, and keeping them out of messages."""

from __future__ import annotations

import os
import re
from pathlib import Path

from edge.errors import ConfigError


def secret(variable: str) -> str | None:
    """A secret, from the unit's credential of that name in lower case or from the environment."""
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    file = Path(credentials, variable.lower().replace("_", "-")) if credentials else None
    stored = file.read_text("utf-8-sig", "replace").strip() if file and file.exists() else ""
    value = stored or os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise ConfigError(f"{variable} holds characters that no key has. Save it as one line.")
    return value or None


def safe_source(source: str) -> str:
    """Only what is known to hold no password: an address's host, or a pipeline's first element."""
    if address := re.match(r"(?s)(\w+://)([^/?#]*)(.*)", source):
        scheme, authority, rest = address.groups()
        host = authority.rpartition("@")[2]
        # With a later @, what seems to be the host may be a piece of the password.
        is_host = "@" not in rest and re.fullmatch(r"([\w.-]+|\[[\w:]+\])(:\d{1,5})?", host)
        return scheme + (host if is_host else "...")
    if re.search("[!=@?]", source):
        return re.split(r"[^\w./-]", source.strip())[0] + " ..."
    return source
