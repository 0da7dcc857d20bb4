"""Files as people really save them give the clean file's result, or a message with the cause."""

import io
import json
import resource
import struct
import subprocess
import tracemalloc
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from edge.errors import ConfigError
from edge.language.question import load_descriptions
from edge.media.pictures import read_bgr, write_picture
from edge.parity.samples import simulated_samples
from edge.recipes import load_recipe
from edge.settings.config import load_config
from tests.conftest import needs
from tests.edge.test_pictures import UNDO_ORIENTATION

MEMORY_CAP_BYTES = 1_500_000_000


def with_red_and_blue_swapped():
    """A real profile of other primaries than sRGB's, as a phone's or a printer's has."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"_XYZ").replace(b"bXYZ", b"rXYZ").replace(b"_XYZ", b"bXYZ")
    return swapped.replace("sRGB".encode("utf-16-be"), "Wide".encode("utf-16-be"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """One picture of two fruit, saved in every way."""
    folder, crops = tmp_path_factory.mktemp("saved") / "Äpfel 2027 柠檬", simulated_samples().crops
    bgr = cv2.copyMakeBorder(np.hstack(crops[:2]), 60, 100, 40, 120, cv2.BORDER_REPLICATE)
    write_picture(folder / "0 clean.png", bgr)
    clean = Image.fromarray(read_bgr(folder / "0 clean.png")[..., ::-1])
    for orientation, turn in UNDO_ORIENTATION.items():
        exif = Image.Exif()
        exif[0x0112] = orientation
        for suffix in ("JPG", "HEIC", "tif") if orientation in (5, 6) else ("JPG",):
            options = {} if suffix == "tif" else {"quality": 95}
            turned = clean.transpose(turn)
            turned.save(folder / f"turned {orientation}.{suffix}", exif=exif.tobytes(), **options)
    clean.convert("RGBA").save(folder / "alpha.PNG")
    clean.convert("CMYK").save(folder / "cmyk.jpeg", quality=95)
    clean.save(folder / "ليمون.WebP", quality=95)
    Image.fromarray(bgr).save(folder / "wide.png", icc_profile=with_red_and_blue_swapped())
    for suffix in ("png", "tiff"):
        write_picture(folder / f"deep.{suffix}", bgr.astype(np.uint16) * 257)
    for litter in ("._alpha.PNG", "Thumbs.db", "__MACOSX/a.jpg", "@eaDir/a.jpg/SYNOPHOTO.jpg"):
        (folder / litter).parent.mkdir(parents=True, exist_ok=True)
        (folder / litter).write_text("litter")
    return folder


def test_every_way_of_saving_a_photo_gives_the_clean_one_s_fruit(commands, saved):
    clean, *others = commands.json_lines("image", saved, "--bundle", "starter")
    assert (len(clean["fruits"]), len(others)) == (2, 17)
    for line in others:
        pairs = (sorted(one["fruits"], key=lambda fruit: fruit["box"]) for one in (clean, line))
        for wanted, found in zip(*pairs, strict=True):
            assert found["box"] == pytest.approx(wanted["box"], abs=3), line["file"]
            assert (found["variety"], found["outlet"]) == (wanted["variety"], wanted["outlet"])


def test_the_other_commands_read_them_all_too(commands, saved):
    assert "from 18 frames" in commands.run("edge-grade", "run", "--source", saved).stderr
    commands.run("edge-grade", "teach", "Quince", saved)
    clean = read_bgr(saved / "0 clean.png")
    for path in (commands.folder / "state" / "gallery" / "Quince").iterdir():
        assert cv2.absdiff(read_bgr(path), clean).mean() < 3


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_a_grey_photo_is_named_as_such_and_does_not_pass(commands, depth):
    grey = cv2.cvtColor(simulated_samples().crops[0], cv2.COLOR_BGR2GRAY)
    write_picture(commands.folder / "grey.png", grey.astype(depth) * (np.iinfo(depth).max // 255))
    assert np.array_equal(read_bgr(commands.folder / "grey.png")[..., 0], grey)
    (fruit,) = commands.json_lines("image", "grey.png", "--whole")[0]["fruits"]
    assert (fruit["outlet"], fruit["doubts"][0]) == ("recheck", "no_colour")


def refusal_under_a_memory_cap(commands, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))

    command = [commands.bin_folder / "edge-grade", *arguments]
    options = {"cwd": commands.folder, "env": commands.environment, "preexec_fn": cap}
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert (ended.returncode, "Traceback" in ended.stderr) == (1, False)
    return ended.stderr


def test_a_large_transparent_picture_takes_little_more_memory_than_its_pixels(tmp_path):
    Image.new("RGBA", (3000, 3000), (255, 0, 0, 128)).save(tmp_path / "clear.png")
    tracemalloc.start()
    picture = read_bgr(tmp_path / "clear.png")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert picture[-1, -1].tolist() == [127, 127, 255]
    assert peak_bytes < 12 * 3000**2


def test_a_picture_past_the_limit_is_refused_before_it_is_decoded(commands):
    Image.new("RGB", (1, 1)).save(small := io.BytesIO(), "PNG")
    header = b"IHDR" + struct.pack(">II", 40_000, 30_000) + small.getvalue()[24:29]
    huge = (
        small.getvalue()[:12]
        + header
        + struct.pack(">I", zlib.crc32(header))
        + small.getvalue()[33:]
    )
    (commands.folder / "huge.png").write_bytes(huge)
    assert "huge.png has 40000x30000" in refusal_under_a_memory_cap(commands, "image", "huge.png")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("source: " + "[" * 100_000, "nests deeper"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
            "holds over",
        ),
        ("source: &me [*me]", "holds over"),
        ("#" * 2_000_000, "larger than"),
        ("camera: {fps: 2027-13-45}", "fps"),
        ("source: !!python/name:os.system", "constructor"),
    ],
    ids=["deep", "aliases", "circular", "large", "date", "code"],
)
def test_settings_past_a_limit_are_refused(commands, text, cause):
    (commands.folder / "a.yaml").write_text(text)
    message = refusal_under_a_memory_cap(commands, "check", "--json", "--config", "a.yaml")
    assert "a.yaml" in message
    assert cause in message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_recipes_and_descriptions_from_a_windows_editor_read_the_same(tmp_path, encoding):
    (tmp_path / "r.yaml").write_bytes(
        "name: Äpfel\r\nrules:\r\n  - outlet: süß\r\n".encode(encoding)
    )
    (tmp_path / "d.yaml").write_bytes("Quince: Gelb, flaumig, süß\r\n".encode(encoding))
    assert load_recipe(str(tmp_path / "r.yaml"), tmp_path).rules[0].outlet == "süß"
    assert load_descriptions(tmp_path / "d.yaml")["Quince"] == "Gelb, flaumig, süß"


def test_a_file_in_a_windows_code_page_is_not_guessed_at(tmp_path):
    (tmp_path / "a.yaml").write_bytes("state: Äpfel".encode("cp1252"))
    with pytest.raises(ConfigError, match=r"(?s)a\.yaml.*Save it as UTF-8"):
        load_config(tmp_path / "a.yaml")


def ffmpeg(commands, source, options):
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", source, *options.split()], cwd=commands.folder, check=True
    )


def lanes_of(fruit):
    return np.bincount([int((one["box"][1] + one["box"][3]) // 480) for one in fruit]).tolist()


@needs("ffmpeg")
def test_a_phone_s_turned_video_and_one_of_uneven_rate_give_the_same_fruit(commands, belt_video):
    truth = json.loads(belt_video.with_suffix(".truth.json").read_text())["fruits"]
    quick = "-c:v libx264 -preset ultrafast"
    ffmpeg(commands, belt_video, f"-vf transpose=1 {quick} sideways.mp4")
    # The track's matrix, as a phone writes it. FFmpeg's option for it differs between versions.
    plain, turned = (
        struct.pack(">5i", *m) for m in ((65536, 0, 0, 0, 65536), (0, -65536, 0, 65536, 0))
    )
    before, header, after = (commands.folder / "sideways.mp4").read_bytes().rpartition(b"tkhd")
    (commands.folder / "phone.MOV").write_bytes(before + header + after.replace(plain, turned, 1))
    uneven = r"select=lt(mod(n\,40)\,20)+not(mod(n\,2))"
    ffmpeg(commands, belt_video, f"-vf {uneven} -vsync vfr {quick} uneven.mp4")
    for name in ("phone.MOV", "uneven.mp4"):
        fruit = commands.json_lines("run", "--source", name)
        assert lanes_of(fruit) == np.bincount([one["lane"] for one in truth]).tolist(), name
        assert not any("motion_unsure" in one["doubts"] for one in fruit)


@needs("ffmpeg")
@pytest.mark.parametrize("options", ["-movflags faststart cut.mp4", "cut.mkv", "cut.avi"])
def test_a_video_that_is_cut_short_is_graded_so_far_and_says_so(commands, belt_video, options):
    ffmpeg(commands, belt_video, f"-c copy {options}")
    cut = commands.folder / options.split()[-1]
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 6])
    result = commands.run("edge-grade", "run", "--source", cut)
    assert 3 < len(result.stdout.splitlines()) < 24
    assert f"{cut} stops after" in result.stderr
