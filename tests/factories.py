"""Small stand-ins for what the models would say, to test the rules around them."""

from dataclasses import replace

import numpy as np

from edge.runtime.manifest import File, Manifest, Model
from edge.types import Evidence, View

VARIETIES = ("Lemon", "Lime", "Orange")
GRADES = ("good", "medium", "bad")
NO_FILE = File(name="none", sha256="")


def model(name):
    return Model(name=name, backbone="none", onnx=NO_FILE, known=NO_FILE)


def manifest(members=2, varieties=VARIETIES, **more):
    return Manifest(
        varieties=varieties,
        grades=GRADES,
        detector=model("detector"),
        members=tuple(model(f"member{number}") for number in range(members)),
        grader=model("grade"),
        **more,
    )


def view(box=(10, 10, 90, 90), score=0.9):
    return View(np.zeros((8, 8, 3), np.uint8), (0, 0, 100, 100), box, score)


def evidence(
    variety=(0.98, 0.01, 0.01),
    grade=(0.98, 0.01, 0.01),
    fruit=0.99,
    has_colour=True,
    of_view=None,
    members=2,
    **other_models,
):
    member = {"logits": np.log(variety), "fruit_logit": np.log(fruit / (1 - fruit))}
    outputs = {f"member{number}": member for number in range(members)}
    outputs["grade"] = {"logits": np.log(grade), "heat": np.zeros(100, np.float32)}
    return Evidence(of_view or view(), has_colour, outputs | other_models)


def measured(decision, **measures):
    return replace(decision, measures={k: v for k, v in measures.items() if v is not None})
