import numpy as np
import pytest
from PIL import Image

from edge.errors import InputError
from edge.inspection.detection import unnested, without_duplicates
from edge.inspection.views import PADDING_GREY, cut_view, whole_view
from edge.media.pictures import pictures_in, read_bgr
from edge.types import Detections

ORANGE_RGB = (250, 130, 20)
UNDO_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


@pytest.fixture
def rgb():
    picture = np.full((40, 60, 3), 255, np.uint8)
    picture[:16, :24] = ORANGE_RGB
    return picture


@pytest.mark.parametrize("orientation", UNDO_ORIENTATION)
def test_a_turned_photo_is_read_upright(tmp_path, rgb, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(rgb).transpose(UNDO_ORIENTATION[orientation]).save(
        tmp_path / "a.png", exif=exif
    )
    assert np.array_equal(read_bgr(tmp_path / "a.png"), rgb[..., ::-1])


@pytest.mark.parametrize(
    ("mode", "name"), [("CMYK", "a.tif"), ("RGBA", "é b.PNG"), ("RGB", "a.bmp")]
)
def test_other_modes_give_the_same_colours(tmp_path, rgb, mode, name):
    Image.fromarray(rgb).convert(mode).save(tmp_path / name)
    assert np.array_equal(read_bgr(tmp_path / name), rgb[..., ::-1])


def test_a_transparent_ground_is_white(tmp_path, rgb):
    opaque = (rgb != 255).any(axis=2, keepdims=True)
    Image.fromarray(np.dstack([rgb, rgb[..., 0] * 0 + 255]) * opaque).save(tmp_path / "a.png")
    assert np.array_equal(read_bgr(tmp_path / "a.png"), rgb[..., ::-1])


def test_a_photo_that_is_cut_short_is_refused(tmp_path):
    Image.effect_noise((200, 200), 50).save(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:3000])
    with pytest.raises(InputError, match=r"a\.jpg.*truncated"):
        read_bgr(tmp_path / "a.jpg")


def test_folders_are_listed_without_system_litter(tmp_path):
    for name in ("b.JPG", "in/a.png", "._b.JPG", "Thumbs.db", ".cache/c.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(pictures_in(tmp_path)) == [tmp_path / "b.JPG", tmp_path / "in/a.png"]


def test_a_view_keeps_the_fruit_s_shape_and_pads_past_the_edge(rgb):
    view = cut_view(rgb, np.array([0.0, 0, 24, 16]), 1, side_px=48, margin=1)
    assert view.window_xyxy == (0, -4, 24, 20)
    assert (view.crop_bgr[:8] == PADDING_GREY).all()
    assert (view.crop_bgr[9:39] == ORANGE_RGB).all()
    assert (view.crop_bgr[41:] == 255).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (3000, 2)])
def test_any_picture_has_a_whole_view(shape):
    assert whole_view(np.zeros((*shape, 3), np.uint8), 32).crop_bgr.shape == (32, 32, 3)


def test_overlapping_and_nested_boxes_are_one_fruit_and_neighbours_are_two():
    boxes = np.array([[0, 0, 100, 100], [5, 5, 105, 105], [20, 20, 50, 50], [80, 0, 180, 100.0]])
    kept = without_duplicates(Detections(boxes, np.array([0.9, 0.8, 0.95, 0.6])))
    assert kept.scores[unnested(kept)].tolist() == [0.9, 0.6]
