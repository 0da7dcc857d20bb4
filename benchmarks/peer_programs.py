"""The peers, each as its own user would write it. benchmarks/peers.py runs and times them.

Usage: python benchmarks/peer_programs.py a|b|c VIDEO [BUNDLE EXPORT STRIDE RUNTIME]
"""

import json
import os
import sqlite3
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

from edge.runtime.bundle import Bundle
from edge.runtime.manifest import Model
from edge.runtime.tensorrt_runner import TensorRtRunner, import_tensorrt
from edge.standard.choice import named_bundle

# As in the product, so that no peer reports its use either.
sys.modules["openvino.tools.ovc"] = None
import export.networks  # noqa: E402, F401

# isort: split
import torch  # noqa: E402
from ultralytics import YOLO  # noqa: E402

DETECTOR_HW = (256, 448)
PAPER_FRAMES = 3
# The papers' B7 is twenty times as slow as this B0, which stands in for it in our bundles too.
PAPER_MODELS = ("resnet50", "densenet201", "efficientnet_b0", *["vit_base_patch16_224"] * 2)
VIEWS, VIEW_SPACING = 3, 0.3
ENGINES = ExitStack()


def on_every_core(model: YOLO) -> YOLO:
    """Ultralytics would leave one idle."""
    model.add_callback("on_predict_start", lambda _: torch.set_num_threads(os.cpu_count()))
    return model


def crop(frame: np.ndarray, box: np.ndarray, side_px: int) -> np.ndarray:
    x0, y0, x1, y1 = box.clip(0).astype(int)
    return cv2.resize(frame[y0:y1, x0:x1], (side_px, side_px))


def papers(video: str) -> dict:
    """Too slow for a whole video, so it times a few frames. Its untrained detector finds nothing,
    so ours supplies the boxes, untimed."""
    import timm

    from edge.grading.grader import open_grader
    from edge.settings.config import Config

    capture = cv2.VideoCapture(video)
    frames = [capture.read()[1] for _ in range(100 * PAPER_FRAMES + 1)][::100]
    with open_grader(Config()) as grader:
        found = [grader.detector.in_frame(frame).boxes_xyxy for frame in frames]
    detector = on_every_core(YOLO("yolov8n.yaml"))
    models, seconds = [timm.create_model(name).eval() for name in PAPER_MODELS], []
    for frame, boxes in zip(frames, found, strict=True):
        started_s = time.perf_counter()
        detector.predict(frame, verbose=False)
        crops = torch.from_numpy(np.stack([crop(frame, box, 224) for box in boxes]))
        with torch.inference_mode():
            for model in models:
                model(crops.permute(0, 3, 1, 2) / 255).softmax(1)
        seconds.append(time.perf_counter() - started_s)
    return {"frames_per_s": PAPER_FRAMES / sum(seconds[1:])}


def classifier(bundle: Bundle, model: Model, runtime: str) -> Callable[[np.ndarray], np.ndarray]:
    """From crops to a model's first output, with the runtime's own defaults."""
    if runtime == "tensorrt":
        build = bundle.manifest.engines
        # Ultralytics knows only the standard TensorRT, whose calls that for RTX shares.
        sys.modules["tensorrt"] = import_tensorrt(build.library)
        runner = ENGINES.enter_context(TensorRtRunner(model, bundle.read(model.engine.file), build))
        return lambda crops: next(iter(runner.run(crops).values()))
    graph = bundle.read(model.onnx)
    if runtime == "openvino":
        import openvino

        core = openvino.Core()
        compiled = core.compile_model(core.read_model(graph), "CPU")
        return lambda crops: compiled(crops)[0]
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Several sessions whose threads spin would slow each other.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(graph, options)
    return lambda crops: session.run(None, {"pictures_bgr": crops})[0]


def skilled(video: str, bundle_name: str, exported: str, stride: str, runtime: str) -> dict:
    """Shows three views of each fruit to the bundle's classifiers, and records each fruit."""
    bundle = named_bundle(Path(bundle_name), None)
    models = [model for model in bundle.manifest.models if model.side_px]
    runners = [classifier(bundle, model, runtime) for model in models]
    db = sqlite3.connect(Path(video).with_name(f"peer-{os.getpid()}.sqlite"))
    db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE fruit (variety, grade)")
    viewed_at, said, counted = defaultdict(list), defaultdict(lambda: defaultdict(list)), set()
    options = {"imgsz": DETECTOR_HW, "tracker": "bytetrack.yaml", "vid_stride": int(stride)}
    for result in YOLO(exported, "detect").track(video, stream=True, verbose=False, **options):
        if result.boxes.id is None:
            continue
        frame, width, due = result.orig_img, result.orig_shape[1], []
        boxes = result.boxes.cpu().numpy()
        for number, box in zip(boxes.id.tolist(), boxes.xyxy, strict=True):
            apart = all(abs(box[0] - x) >= VIEW_SPACING * width for x in viewed_at[number])
            if box[0] > 5 and box[2] < width - 5 and apart and len(viewed_at[number]) < VIEWS:
                viewed_at[number].append(box[0])
                due.append((number, box))
        for model, run in zip(models, runners, strict=True) if due else ():
            rows = run(np.stack([crop(frame, box, model.side_px) for _, box in due]))
            for (number, _), row in zip(due, rows, strict=True):
                said[number][model.name].append(row)
        for number in (number for number, _ in due if len(viewed_at[number]) == VIEWS):
            heard = said.pop(number)
            varieties = [row for one in bundle.manifest.members for row in heard[one.name]]
            with db:
                row = int(np.mean(varieties, 0).argmax()), int(np.argmax(heard["grade"], 1).max())
                db.execute("INSERT INTO fruit VALUES (?, ?)", row)
        counted |= {number for number, _ in due}
    return {"fruit": len(counted)}


def detector_alone(video: str) -> dict:
    """Untrained, which spares it the cost of sorting out boxes."""
    detector = on_every_core(YOLO("yolov8n.yaml"))
    return {"frames": sum(1 for _ in detector.predict(video, stream=True, verbose=False))}


if __name__ == "__main__":
    peer = {"a": papers, "b": skilled, "c": detector_alone}[sys.argv[1]]
    with ENGINES:
        print(json.dumps(peer(*sys.argv[2:])))
