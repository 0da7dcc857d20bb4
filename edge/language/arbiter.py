"""Asks a vision-language model, through any OpenAI-compatible server, which variety a fruit is."""

from __future__ import annotations

import asyncio
import json
import logging
import threading
from enum import Enum
from urllib.parse import urlsplit

from edge.errors import ConfigError
from edge.files import sha256
from edge.language.ledger import Ledger
from edge.language.link import LONGEST_PAUSE_S, Link
from edge.language.question import Case, Verdict, load_descriptions, request_for, verdict_in
from edge.settings.config import ArbiterConfig
from edge.settings.secrets import secret

log = logging.getLogger(__name__)

MODEL_STUDIO = "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"
MAX_REPLY_BYTES = 100_000
# A reply's own words are never shown: some servers repeat the key in them.
REFUSALS = {
    401: "the key is not valid. A key holds in one region only, so check base_url too.",
    402: "the account needs paying.",
    403: "the account may not use this model, or its free quota is spent.",
    404: "there is no such model or path. Check arbiter.model and arbiter.base_url.",
}
REFUSING_CODES = {
    b"arrearage": "the account is in arrears.",
    b"commoditynotpurchased": "the service has not been bought for this account.",
}


class NoVerdict(Enum):
    TRY_LATER = "the link is down, or the budget is spent"
    NEVER = "this picture gets no usable answer"


def api_key() -> str | None:
    return secret("DASHSCOPE_API_KEY")


def endpoint(config: ArbiterConfig) -> str | None:
    """None until the user has given a key or an address: then nothing leaves the device."""
    key = api_key()
    if not config.base_url:
        return MODEL_STUDIO if key else None
    address = urlsplit(config.base_url)
    if (
        key
        and address.scheme == "http"
        and address.hostname not in ("localhost", "127.0.0.1", "::1")
    ):
        raise ConfigError("arbiter.base_url would send the key unencrypted. Use https, or no key.")
    return config.base_url.rstrip("/")


class Arbiter:
    """May be asked from several threads."""

    def __init__(self, config: ArbiterConfig, base_url: str, ledger: Ledger) -> None:
        import httpx

        self.config, self.link, self.ledger = config, Link(), ledger
        self._descriptions, self._key = load_descriptions(config.descriptions), api_key()
        self._url = f"{base_url}/chat/completions"
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        # A proxy in the environment is for the internet, not for a server on this network.
        self._client = httpx.AsyncClient(
            headers=headers, timeout=config.timeout_s, trust_env=base_url.startswith("https")
        )
        self._unusable, self._loop = 0, asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="arbiter calls", daemon=True).start()

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._client.aclose(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def ask(self, case: Case) -> Verdict | NoVerdict:
        import httpx

        request = json.dumps(request_for(case, self.config.model, self._descriptions)).encode()
        digest = sha256(self._url.encode() + request)
        if cached := self.ledger.answer_to(digest):
            return cached
        if not self.link.admits():
            return NoVerdict.TRY_LATER
        if not self.ledger.spend_call(self.config.daily_calls):
            why = f"today's {self.config.daily_calls} calls are spent. See arbiter.daily_calls."
            self.link.failed(why, at_once=True, pause_s=LONGEST_PAUSE_S)
            return NoVerdict.TRY_LATER
        try:
            status, retry_after, reply = self._post(request)
        except (httpx.HTTPError, asyncio.TimeoutError) as error:
            self.link.failed(f"it cannot be reached in time ({type(error).__name__}).")
            return NoVerdict.TRY_LATER
        if status != 200:
            return self._refused(status, retry_after, reply.lower().replace(b"_", b""))
        self.link.worked()
        try:
            verdict = verdict_in(reply, case, hidden=self._key)
        except ValueError as error:
            return self._passed_over(str(error))
        self.ledger.keep_answer(digest, verdict)
        return verdict

    def _post(self, request: bytes) -> tuple[int, str, bytes]:
        """httpx times each read, so a server that drips would never time out by itself."""
        call = asyncio.wait_for(self._exchange(request), self.config.timeout_s)
        return asyncio.run_coroutine_threadsafe(call, self._loop).result()

    async def _exchange(self, request: bytes) -> tuple[int, str, bytes]:
        # Never unpacked: a small packed reply can fill any memory.
        headers, reply = {"Content-Type": "application/json", "Accept-Encoding": "identity"}, b""
        async with self._client.stream(
            "POST", self._url, content=request, headers=headers
        ) as response:
            async for chunk in response.aiter_raw():
                if len(reply := reply + chunk) > MAX_REPLY_BYTES:
                    break
            return response.status_code, response.headers.get("Retry-After", ""), reply

    def _refused(self, status: int, retry_after: str, reply: bytes) -> NoVerdict:
        """`reply` is without capitals and underscores, so that both spellings of a code match."""
        by_code = next((why for code, why in REFUSING_CODES.items() if code in reply), None)
        if why := by_code or REFUSALS.get(status):
            self.link.stopped(why)
        elif status == 429:
            quota = b"allocationquota" in reply or b"insufficientquota" in reply
            why = "its token rate or free quota is used up." if quota else "it is asked too often."
            self.link.failed(
                why, at_once=True, pause_s=int(retry_after[:6]) if retry_after.isdecimal() else 0
            )
        elif b"datainspectionfailed" in reply:
            self.link.worked()
            return self._passed_over("its content filter stopped the picture")
        else:
            self.link.failed(f"it answers with HTTP status {status}.")
            # Or one case that the server cannot take would block the queue for ever.
            return NoVerdict.NEVER if 400 <= status < 500 and status != 408 else NoVerdict.TRY_LATER
        return NoVerdict.TRY_LATER

    def _passed_over(self, why: str) -> NoVerdict:
        self._unusable += 1
        if self._unusable.bit_count() == 1:
            log.warning("The arbiter gave no verdict (%d so far): %s.", self._unusable, why)
        return NoVerdict.NEVER
