"""Runs the local language model in a process of its own, which grading never waits for."""

from __future__ import annotations

import multiprocessing
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from edge.errors import ConfigError, InputError
from edge.language.wording import accepted, by_template, conversation
from edge.settings.config import WriterConfig

PUBLISHER, PHI_3 = "microsoft/Phi-3-mini-4k-instruct-gguf", "Phi-3-mini-4k-instruct-q4.gguf"
CONTEXT_TOKENS, MAX_TOKENS = 1024, 256
# Phi-3-mini's cache for that context, and llama.cpp's working buffers.
BYTES_BESIDE_WEIGHTS = CONTEXT_TOKENS * 384 * 1024 + 300_000_000
INSTALL = "pip install '.[llm]'"


@dataclass(frozen=True)
class Wording:
    text: str
    # The model's file, or 'template'.
    by: str
    why_template: str | None = None


def model_file(config: WriterConfig, state: Path) -> Path | None:
    if config.model and not config.model.is_file():
        raise ConfigError(f"There is no file {config.model}. Check writer.model.")
    return config.model or next((state / "models").glob(PHI_3), None)


def fetch_phi_3(state: Path) -> Path:
    if not find_spec("huggingface_hub"):
        raise ConfigError(f"Fetching needs huggingface-hub. In the checkout, run {INSTALL}.")
    try:
        download = import_module("huggingface_hub").hf_hub_download
        return Path(download(PUBLISHER, PHI_3, local_dir=state / "models"))
    except Exception as error:  # noqa: BLE001 - its HTTP library's errors have no common base
        raise InputError(
            f"Cannot fetch {PHI_3} from huggingface.co/{PUBLISHER} ({type(error).__name__}). Check "
            "the network and the disk, or fetch it elsewhere and name it in writer.model."
        ) from None


class Writer:
    """Keeps the model loaded between calls, and serves one caller at a time."""

    def __init__(self, config: WriterConfig, state: Path) -> None:
        self._config, self._model, self._lock = config, model_file(config, state), threading.Lock()
        self._worker: tuple[BaseProcess, Connection] | None = None

    def word(self, statements: Sequence[str]) -> Wording:
        """Always gives a true text: the model's, or else the template's."""
        why = "no language model is installed"
        if self._model and not find_spec("llama_cpp"):
            why = "llama-cpp-python is not installed"
        elif self._model:
            with self._lock:
                draft, why = self._draft(self._model, statements)
            if text := draft and accepted(draft, statements):
                return Wording(text, self._model.name)
        return Wording(by_template(statements), "template", why)

    def close(self) -> None:
        if self._worker:
            (process, pipe), self._worker = self._worker, None
            process.kill()
            process.join()
            pipe.close()

    def _draft(self, model: Path, statements: Sequence[str]) -> tuple[str | None, str]:
        if not self._worker:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(
                target=_serve, args=(theirs, model), name="writer", daemon=True
            )
            process.start()
            theirs.close()
            self._worker = process, ours
        pipe, why = self._worker[1], "the language model ran past its deadline"
        try:
            pipe.send(conversation(statements))
            if pipe.poll(self._config.deadline_s):
                return pipe.recv(), "the language model's wording was rejected"
        except (EOFError, OSError):
            why = "the language model could not be loaded, or was stopped"
        self.close()
        return None, why


def _serve(pipe: Connection, model: Path) -> None:
    """Gets only the time that grading leaves, and is the first to go if memory runs out."""
    os.nice(19)
    with suppress(OSError, AttributeError):
        Path("/proc/self/oom_score_adj").write_text("1000")
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    threads = max(1, (os.cpu_count() or 2) // 2)
    with suppress(EOFError, ValueError, KeyboardInterrupt):
        llama = import_module("llama_cpp").Llama(
            str(model),
            n_ctx=CONTEXT_TOKENS,
            n_gpu_layers=-1,
            n_threads=threads,
            n_threads_batch=threads,
            verbose=False,
        )
        while True:
            reply = llama.create_chat_completion(
                pipe.recv(), max_tokens=MAX_TOKENS, temperature=0, repeat_penalty=1, stop=["\n"]
            )
            pipe.send(reply["choices"][0]["message"]["content"])
