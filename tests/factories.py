"""Small stand-ins for what the models would say, to test the rules around them."""

import numpy as np

from edge.manifest import File, Manifest, Model
from edge.types import Evidence, View

VARIETIES = ("Lemon", "Lime", "Orange")
GRADES = ("good", "medium", "bad")


def manifest(members=2):
    def model(name):
        return Model(name=name, backbone="none", onnx=File(name=f"{name}.onnx", sha256=""))

    return Manifest(
        varieties=VARIETIES,
        grades=GRADES,
        detector=model("detector"),
        members=tuple(model(f"member{number}") for number in range(members)),
        grader=model("grade"),
    )


def view(box=(10, 10, 90, 90), score=0.9):
    return View(np.zeros((8, 8, 3), np.uint8), (0, 0, 100, 100), box, score)


def evidence(
    variety=(0.98, 0.01, 0.01),
    grade=(0.98, 0.01, 0.01),
    fruit=0.99,
    heat=None,
    has_colour=True,
    of_view=None,
):
    heat = np.zeros((10, 10), np.float32) if heat is None else heat
    members = np.log([variety, variety])
    return Evidence(of_view or view(), members, fruit, np.log(grade), heat, has_colour)
