"""Times what only shows in a running service: readiness, decisions, viewers and the host's share.

Usage: python benchmarks/live.py CUTOUTS [MODEL.gguf]
CUTOUTS is a folder of fruit on white. With a model, decisions are also timed while it writes notes.
"""

import socket
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import cv2
import httpx
from commands import film_usual_belt, free_port, metrics, serving

from edge.camera.sources import open_source
from edge.grading.grader import open_grader
from edge.lots.active import ActiveLot
from edge.recipes import Recipe
from edge.runtime.runner import Runner
from edge.service.steps import Steps
from edge.settings.config import STANDARD_NAME, Config

WATCH_S, VIEWER_ROUNDS, VIEWING_S = 50, 4, 3


@contextmanager
def repeating(action: Callable[[], object], every_s: float) -> Iterator[None]:
    def repeat() -> None:
        while not closed.wait(max(0, every_s - time.monotonic() % every_s)):
            with suppress(httpx.TransportError):
                action()

    closed, thread = threading.Event(), threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        closed.set()
        thread.join()


def time_decisions(
    video: Path, watch_s: float = WATCH_S, *, notes: bool = False, **settings: object
) -> str:
    """In real time, with Modbus served. The recording is paced, as a camera would be."""
    sorter, started_s = {"rehearse": True, "modbus_port": free_port()}, time.monotonic()
    with serving(video.parent, source=str(video), sorter=sorter, **settings) as client:
        ready_s = time.monotonic() - started_s
        with repeating(lambda: notes and client.post("/api/fruit/1/note"), 1):
            time.sleep(watch_s)
            found = metrics(client)
    if not any(count for name, count in found.items() if name.startswith("fruit_total")):
        sys.exit("No fruit was decided, so there is nothing to time.")
    half, nearly_all = (found[f'decision_seconds{{quantile="{q}"}}'] * 1000 for q in (0.5, 0.99))
    return (
        f"ready in {ready_s:.1f} s; a decision takes {half:.1f} ms, and {nearly_all:.1f} "
        f"at the 99th percentile; {found['process_resident_memory_bytes'] / 2**20:.0f} MB"
    )


@contextmanager
def five_viewers(client: httpx.Client) -> Iterator[None]:
    """Four ask as the page does. One asks for pictures and never reads them."""
    with (
        ExitStack() as viewers,
        socket.create_connection(("127.0.0.1", client.base_url.port)) as stalled,
    ):
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.sendall(b"GET /api/picture HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100)
        for _ in range(4):
            viewers.enter_context(repeating(lambda: client.get("/api/picture"), 0.125))
            viewers.enter_context(repeating(lambda: client.get("/api/status"), 0.5))
        yield


def time_viewers(folder: Path) -> None:
    """With the loop flat out, and the viewers' own work on the same cores."""
    film_usual_belt(folder / "long.mp4", fruit=2000)
    rates = {False: [], True: []}
    with serving(folder, source=str(folder / "long.mp4")) as client:
        for watched in (False, True) * VIEWER_ROUNDS:
            with five_viewers(client) if watched else ExitStack():
                time.sleep(1)
                before, started_s = metrics(client)["frames_total"], time.monotonic()
                time.sleep(VIEWING_S)
                frames = metrics(client)["frames_total"] - before
                rates[watched].append(frames / (time.monotonic() - started_s))
    alone, watched = (statistics.mean(rates[watched]) for watched in (False, True))
    print(
        f"{alone:.0f} frames/s alone, {watched:.0f} with five viewers ({watched / alone - 1:+.1%})"
    )


class AtOnce(Executor):
    def submit(self, job, /, *arguments):
        (done := Future()).set_result(job(*arguments))
        return done


def time_host(video: Path) -> None:
    """All but the models and the decoder: the second pass is given the first one's outputs."""
    run, outputs = Runner.run, {}

    def remembered(runner: Runner, pictures):
        key = runner.name, pictures[:, ::16, ::16].tobytes()
        return outputs[key] if key in outputs else outputs.setdefault(key, run(runner, pictures))

    cv2.setNumThreads(1)  # as in the service
    config, lot = Config(bundle=STANDARD_NAME, state=video.parent), ActiveLot(1, Recipe(name="any"))
    Runner.run, helper = remembered, AtOnce()
    with open_grader(config) as grader:
        for _ in range(2):
            steps, spent_s = Steps(grader, config, lambda: 0, helper), []
            for frame in open_source(str(video), config.camera).frames:
                started_s = time.perf_counter()
                steps.decide(steps.follow(frame), lot)
                spent_s.append(time.perf_counter() - started_s)
    print(f"The host's share: {statistics.mean(spent_s) * 1000:.2f} ms a frame")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        cutouts, *models = sys.argv[1:] or sys.exit(__doc__)
        film_usual_belt(belt := Path(scratch, "belt.mp4"), photos=Path(cutouts))
        for bundle in ("standard", "starter"):
            print(f"{bundle}:", time_decisions(belt, bundle=bundle), flush=True)
        for model in models:
            timed = time_decisions(belt, notes=True, writer={"model": model})
            print("While notes are written:", timed, flush=True)
        time_viewers(Path(scratch))
        time_host(belt)
