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


def without_secrets(source: str) -> str:
    """A camera's address with its user, password and tokens hidden."""
    source = re.sub(r"(?<=://)\S*@", "***@", source)
    secret = r"""(?i)((?:pass\w*|pwd?|token|key|auth\w*|secret)=)("[^"]*"|'[^']*'|[^\s&]+)"""
    return re.sub(secret, r"\1***", source)
