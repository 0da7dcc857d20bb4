import json

import numpy as np
import pytest

from edge.errors import InputError
from edge.media.pictures import write_picture
from export.training.datasets import open_data

PICTURE = np.full((32, 32, 3), 128, np.uint8)


def lay_out(root, *names):
    for name in names:
        write_picture(root / name, PICTURE)
    return root


def photos_of(name, count=4):
    return [f"{name}/{number}.jpg" for number in range(count)]


def test_folders_are_split_with_all_views_of_a_fruit_together(tmp_path):
    views = [f"{g}/fruit {n}/{v}.JPG" for g in ("bad", "good") for n in range(20) for v in "abc"]
    lay_out(tmp_path, *views, "__MACOSX/good/._a.jpg", "good/.hidden.jpg")
    splits = [open_data(tmp_path, split) for split in ("train", "val", "test")]
    fruit = [{item.path.parent for item in data.photos.items} for data in splits]
    assert [len(some) for some in fruit] == [28, 6, 6]
    assert len(set().union(*fruit)) == 40
    assert splits[0].graded([]) == ("good", "bad")


def test_valid_stands_for_val_and_a_missing_val_is_taken_from_train(tmp_path):
    names = [n for split in ("train", "test") for c in "ab" for n in photos_of(f"{split}/{c}", 10)]
    lay_out(tmp_path, *names)
    assert [len(open_data(tmp_path, split).photos) for split in ("train", "val", "test")] == [
        16,
        4,
        20,
    ]
    lay_out(tmp_path, "valid/a/0.jpg")
    assert [len(open_data(tmp_path, split).photos) for split in ("train", "val")] == [20, 1]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([], "holds no folders"),
        (photos_of("good"), "only 'good'"),
        ([*photos_of("good"), "bad/.keep.jpg"], "bad holds no pictures"),
        (["train/a/0.jpg", "train/b/0.jpg", "val/B/0.jpg"], "val/B has no folder of that name"),
        (["val/a/0.jpg", "val/b/0.jpg"], "no train folder"),
        (["images/train/0.jpg"], r"0\.jpg. Add .*labels/train/0\.txt"),
    ],
)
def test_a_faulty_layout_is_named(tmp_path, names, cause):
    with pytest.raises(InputError, match=cause):
        open_data(lay_out(tmp_path, *names), "train")


def test_every_unreadable_photo_is_named_at_once(tmp_path):
    lay_out(tmp_path, *photos_of("train/a"), *photos_of("train/b"), "val/a/0.jpg")
    for name in ("a/1.jpg", "b/2.jpg"):
        (tmp_path / "train" / name).write_text("not a photo")
    with pytest.raises(InputError, match=r"(?s)\(2\).*a/1\.jpg.*b/2\.jpg"):
        open_data(tmp_path, "train")


def test_the_order_of_unusual_grades_is_asked_for_and_never_guessed(tmp_path):
    data = open_data(lay_out(tmp_path, *photos_of("juice"), *photos_of("table")), "train")
    assert data.graded(["table", "juice"]) == ("table", "juice")
    for order, cause in (([], "--order FIRST"), (["table", "jiuce"], "but .* has juice, table")):
        with pytest.raises(InputError, match=cause):
            data.graded(order)


@pytest.mark.parametrize("layout", ["{kind}/train", "train/{kind}"])
def test_yolo_labels_are_read_as_editors_save_them(tmp_path, layout):
    images, labels = (tmp_path / layout.format(kind=kind) for kind in ("images", "labels"))
    lay_out(images, "a.jpg", "empty.jpg")
    labels.mkdir(parents=True)
    (labels / "a.txt").write_text("3 0.5 0.5 0.5 0.25\r\n\r\n", encoding="utf-8-sig")
    (labels / "empty.txt").touch()
    boxes = [item.boxes for item in open_data(tmp_path, "train").boxed.items]
    assert boxes == [((0.25, 0.375, 0.75, 0.625),), ()]
    (labels / "a.txt").write_text("0 120 80 40 40")
    with pytest.raises(InputError, match=r"a\.txt is not in YOLO's format"):
        open_data(tmp_path, "train")


BOX = (0.25, 0.375, 0.75, 0.625)
RECTANGLE = {"shape_type": "rectangle", "points": [[8, 12], [24, 12], [24, 20], [8, 20]]}


@pytest.mark.parametrize(
    ("photos", "labels", "text"),
    [
        pytest.param("{split}/images", "{split}/labels", "0 0.5 0.5 0.5 0.25", id="Roboflow"),
        pytest.param(
            *("{split}/images", "{split}/labels", "0 0.25 0.375 0.75 0.4 0.5 0.625 0.25 0.375"),
            id="Roboflow, with outlines",
        ),
        pytest.param("obj_{Split}_data", "obj_{Split}_data", "0 0.5 0.5 0.5 0.25\n", id="CVAT 1.1"),
        pytest.param("images/{Split}", "labels/{Split}", "0 0.5 0.5 0.5 0.25\n", id="CVAT"),
        pytest.param("{split}", "{split}/labels", "0 0.5 0.5 0.5 0.25\n", id="X-AnyLabeling, YOLO"),
        pytest.param("{split}", "{split}", [RECTANGLE], id="X-AnyLabeling"),
    ],
)
def test_each_tool_s_export_gives_the_same_boxes(tmp_path, photos, labels, text):
    for split, long_name in (("train", "Train"), ("valid", "Validation")):
        names = {"split": split, "Split": long_name}
        lay_out(tmp_path / photos.format(**names), "a_jpg.rf.01.JPG", "empty.jpg")
        (folder := tmp_path / labels.format(**names)).mkdir(parents=True, exist_ok=True)
        for name, content in (("a_jpg.rf.01", text), ("empty", text[:0])):
            drawing = json.dumps({"shapes": content, "imageWidth": 32, "imageHeight": 32})
            suffix, content = ("txt", content) if isinstance(content, str) else ("json", drawing)
            (folder / f"{name}.{suffix}").write_text(content)
    for name in ("data.yaml", "obj.names", "train.txt", "README.roboflow.txt"):
        (tmp_path / name).write_text("fruit")
    for split in ("train", "val"):
        assert [item.boxes for item in open_data(tmp_path, split).boxed.items] == [(BOX,), ()]


def test_an_export_with_only_a_train_folder_has_some_held_out(tmp_path):
    for photo in lay_out(tmp_path, *photos_of("obj_train_data", 20)).rglob("*.jpg"):
        photo.with_suffix(".txt").touch()
    assert [len(open_data(tmp_path, s).boxed) for s in ("train", "val", "test")] == [14, 3, 3]
