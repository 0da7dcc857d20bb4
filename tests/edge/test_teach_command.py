import json

import pytest

from edge.media.pictures import pictures_in

NAME = "Tomate marrón"


@pytest.fixture
def tomatoes(photos):
    """One of a kind that is none of the starter's varieties, from all sides."""
    return list(pictures_in(photos / "cutouts_fruits360" / "all" / "Tomato_Maroon_1"))


def named(commands, *arguments):
    lines = commands.json_lines("image", *arguments)
    return [(fruit["variety"], fruit["route"]) for line in lines for fruit in line["fruits"]]


@pytest.mark.parametrize("bundle", ["standard", "starter"])
def test_five_photos_teach_a_variety_that_takes_no_other_kind(commands, tomatoes, photos, bundle):
    chosen = ("--bundle", bundle)
    unseen, others = [p for n, p in enumerate(tomatoes) if n % 5], photos / "cutouts_grocery"
    before = named(commands, others, *chosen)
    commands.run("edge-grade", "teach", NAME, *tomatoes[::5], *chosen)
    for how in ([], ["--whole"]):
        assert named(commands, *unseen, *how, *chosen) == [(NAME, "gallery")] * len(unseen)
    assert named(commands, others, *chosen) == before
    commands.run("edge-grade", "teach", NAME.upper(), "--forget")
    assert NAME not in str(named(commands, *unseen, *chosen))


def test_a_lesson_leaves_its_neighbours_their_names(commands, tomatoes):
    turning = tomatoes[0].parents[1]
    names = ("Tomato_Yellow_1", "Tomato_Cherry_Yellow_1", "Tomato_1", "Tomato_3", "Tomato_Heart_1")
    neighbours = [path for name in names for path in list(pictures_in(turning / name))[::4]]
    before = named(commands, *neighbours)
    commands.run("edge-grade", "teach", NAME, *tomatoes[::5])
    assert named(commands, *neighbours) == before
    assert len(before) >= 25


def test_a_running_grader_learns_without_a_restart(commands, tomatoes):
    (commands.folder / "sim.yaml").write_text(
        f"simulator: {{fruit: 3000, lanes: 1, photos: '{tomatoes[0].parent}', stops: false}}"
    )
    with commands.start("edge-grade", "run", "--config", "sim.yaml", "--json") as process:
        try:
            assert json.loads(process.stdout.readline())["variety"] != NAME
            commands.run("edge-grade", "teach", NAME, *tomatoes[::5])
            assert any(json.loads(line)["variety"] == NAME for line in process.stdout)
        finally:
            process.terminate()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["../escape", "good.jpg"], "cannot be a name"),
        (["Quince"], "Give about 5 photos"),
        (["Quince", "good.jpg", "broken.jpg"], "broken.jpg is not a picture"),
        (["Quince", "--forget"], "was not taught"),
    ],
)
def test_a_faulty_lesson_is_named_and_adds_nothing(commands, tomatoes, arguments, cause):
    (commands.folder / "good.jpg").symlink_to(tomatoes[0])
    (commands.folder / "broken.jpg").write_text("no photo")
    assert cause in commands.run("edge-grade", "teach", *arguments, fails=True).stderr
    assert not list(commands.folder.glob("state/**/*.jpg"))
