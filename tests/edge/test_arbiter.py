import base64
import gzip
import json
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing
from itertools import cycle

import cv2
import numpy as np
import pytest

from edge.errors import ConfigError
from edge.grading.cases import open_arbiter
from edge.language import link
from edge.language.arbiter import MODEL_STUDIO, NoVerdict, endpoint
from edge.language.question import Case, Verdict, load_descriptions
from edge.runtime.bundle import STARTER, Bundle
from edge.service.arbitration import Arbitration
from edge.service.precedents import Precedents
from edge.settings.config import ArbiterConfig, Config
from edge.standard.assembly import PARTS
from edge.system.health import Health
from tests.arbiter_server import (
    ArbiterServer,
    candidates_in,
    choosing,
    completion,
    last_candidate,
    slowly,
)
from tests.conftest import until

KEY = "sk-0123456789secret"
LEMON, NEVER, LATER = (
    Verdict(variety="Lemon", reasoning="Round and pitted."),
    NoVerdict.NEVER,
    NoVerdict.TRY_LATER,
)


def case(number=0):
    return Case(str(number), str(number).encode(), ("Lime", "Lemon", "Orange"))


def error(status, code):
    return status, {"error": {"code": code, "message": f"Incorrect key: {KEY}"}}


@pytest.fixture
def server():
    with ArbiterServer() as running:
        yield running


def arbiter_of(server, **settings):
    return open_arbiter(Config(arbiter={"base_url": server.url, **settings}))


def test_nothing_is_sent_until_there_is_a_key_or_an_address(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (tmp_path / "dashscope-api-key").write_text("\n")
    assert endpoint(ArbiterConfig()) is None
    (tmp_path / "dashscope-api-key").write_text(f"{KEY}\r\n", encoding="utf-8-sig")
    assert endpoint(ArbiterConfig()) == MODEL_STUDIO
    with pytest.raises(ConfigError, match="unencrypted"):
        endpoint(ArbiterConfig(base_url="http://arbiter.invalid/v1"))


def test_every_shipped_variety_is_described_and_users_can_add_to_them(tmp_path):
    starter, standard = (set(Bundle.open(f).manifest.varieties) for f in (STARTER, PARTS))
    assert starter < standard == set(load_descriptions(None))
    (tmp_path / "own.yaml").write_text("Lemon: Ours are green.\nMedlar: Lumpy.")
    both = load_descriptions(tmp_path / "own.yaml")
    assert (both["Lemon"], both["Medlar"]) == ("Ours are green.", "Lumpy.")
    assert len(both) == len(standard) + 1


@pytest.mark.parametrize(
    ("reply", "outcome", "goes_on"),
    [
        (choosing(" lemon"), LEMON, True),
        (choosing("none"), LEMON.model_copy(update={"variety": None}), True),
        (choosing("Banana"), NEVER, True),
        (completion("It is a Lemon."), NEVER, True),
        (completion(None), NEVER, True),
        ((200, []), NEVER, True),
        (error(400, "DataInspectionFailed"), NEVER, True),
        (error(400, "data_inspection_failed"), NEVER, True),
        (error(400, "Arrearage"), LATER, False),
        (error(401, "invalid_api_key"), LATER, False),
        (error(403, "AllocationQuota.FreeTierOnly"), LATER, False),
        (error(404, "model_not_found"), LATER, False),
        (error(429, "CommodityNotPurchased"), LATER, False),
        (error(429, "Throttling.RateQuota"), LATER, False),
        (error(429, "insufficient_quota"), LATER, False),
        (error(500, "InternalError"), LATER, True),
        (None, LATER, True),
    ],
)
def test_each_reply_has_its_outcome_and_the_key_stays_out_of_the_log(
    server, monkeypatch, caplog, reply, outcome, goes_on
):
    monkeypatch.setenv("DASHSCOPE_API_KEY", KEY)
    server.play = lambda _: reply
    with arbiter_of(server) as arbiter:
        assert arbiter.ask(case(0)) == outcome
        arbiter.ask(case(1))
    assert len(server.requests) == 1 + goes_on
    assert server.headers_seen[0]["Authorization"] == f"Bearer {KEY}"
    assert KEY not in caplog.text


def test_answers_are_cached_and_the_budget_outlasts_a_restart(server):
    for _ in range(2):
        with arbiter_of(server, daily_calls=2) as arbiter:
            outcomes = [arbiter.ask(case(number)) for number in (0, 0, 1, 2)]
            assert "daily_calls" in arbiter.link.fault
        assert [isinstance(outcome, Verdict) for outcome in outcomes] == [True, True, True, False]
    assert len(server.requests) == 2


def test_the_breaker_lets_one_call_try_after_ever_longer_pauses():
    now_s = [0]
    breaker, tries = link.Link(lambda: now_s[0]), []
    for now_s[0] in range(200):
        if breaker.admits():
            tries.append(now_s[0])
            assert not breaker.fault or not breaker.admits()
            breaker.failed("down")
    assert tries == [0, 1, 2, 4, 8, 16, 32, 64, 124, 184]
    breaker.worked()
    assert breaker.admits()
    assert breaker.admits()


class Outcomes:
    def __init__(self):
        self.decided, self.late = [], {}

    def decide(self, key, verdict):
        self.decided.append((key, verdict))

    def keep_late(self, key, verdict, stored):
        self.late[key] = verdict
        stored()


def test_a_fruit_is_decided_at_its_deadline_holds_up_no_other_and_keeps_its_late_verdict(server):
    release, outcomes = threading.Event(), Outcomes()
    slow = base64.b64encode(case(0).jpeg).decode()
    server.play = lambda r: (slow not in str(r) or release.wait()) and choosing("Lemon")
    with (
        arbiter_of(server) as arbiter,
        Arbitration(arbiter, outcomes.keep_late, Health()) as arbitration,
    ):
        arbitration.submit(case(0), 1.5, outcomes.decide, can_wait=False)
        arbitration.submit(case(1), 20, outcomes.decide, can_wait=False)
        until(lambda: len(outcomes.decided) == 2)
        release.set()
        until(lambda: outcomes.late and not arbiter.ledger.oldest_waiting(()))
    assert outcomes.decided == [("1", LEMON), ("0", None)]
    assert outcomes.late == {"0": LEMON}


def test_cases_wait_out_an_outage_and_a_restart_in_a_bounded_queue(server, monkeypatch):
    monkeypatch.setattr(link, "FIRST_PAUSE_S", 0.05)
    server.play, outcomes = lambda _: None, Outcomes()
    with (
        arbiter_of(server, waiting_cases=5) as arbiter,
        Arbitration(arbiter, outcomes.keep_late, Health()) as arbitration,
    ):
        for number in range(12):
            arbitration.submit(case(number), 20, outcomes.decide, can_wait=True)
            until(lambda count=number + 1: len(outcomes.decided) == count)
    assert outcomes.decided == [(str(number), None) for number in range(12)]
    with arbiter_of(server) as arbiter, Arbitration(arbiter, outcomes.keep_late, Health()):
        until(lambda: arbiter.link.fault)
        server.play = lambda _: choosing("Lemon")
        until(lambda: not arbiter.ledger.oldest_waiting(()))
    assert outcomes.late == {str(number): LEMON for number in range(7, 12)}
    assert len(outcomes.decided) == 12


def test_a_key_that_is_echoed_with_escapes_is_hidden_too(server, monkeypatch):
    monkeypatch.setenv("DASHSCOPE_API_KEY", "sk/01/secret")
    server.play = lambda _: completion('{"variety": "Lemon", "reasoning": "sk\\/01\\u002fsecret"}')
    with arbiter_of(server) as arbiter:
        assert arbiter.ask(case()).reasoning == "***"


def test_headers_that_drip_without_end_time_out(server):
    def dripping(_):
        yield b"HTTP/1.1 200 OK\r\n"
        while not time.sleep(0.02):
            yield b"x"

    server.play = dripping
    with arbiter_of(server, timeout_s=0.2) as arbiter:
        assert arbiter.ask(case()) == LATER


def test_a_packed_reply_is_neither_asked_for_nor_unpacked(server):
    body = gzip.compress(json.dumps(choosing("Lemon")[1]).encode())
    server.play = lambda _: iter([b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n", body])
    with arbiter_of(server) as arbiter:
        assert arbiter.ask(case()) == NEVER
    assert server.headers_seen[0]["Accept-Encoding"] == "identity"


def test_a_verdict_settles_only_fruit_of_its_lot_that_looks_the_same():
    precedents, (same, other) = Precedents(), np.eye(2)
    precedents.note_case(case(0), 1, same)
    assert precedents.settling(case(1), 1, same) is None
    precedents.note_verdict("0", "Lemon")
    found = [precedents.settling(case(1), *fruit) for fruit in ((1, same), (2, same), (1, other))]
    assert found == [("0", "Lemon"), None, None]
    precedents.note_case(case(2), 1, same)
    precedents.note_verdict("2", "Lime")
    assert precedents.settling(case(3), 1, same) is None


def test_a_late_verdict_settles_the_same_fruit_further_on(commands, server):
    commands.run(
        "edge-grade",
        "simulate",
        "--out",
        "a.mp4",
        "--variety",
        "Orange",
        "--grade",
        "good",
        "--fruit",
        40,
    )
    server.play = slowly(0.5, lambda _: choosing("Orange"))
    options = all_routed(commands, server, reuse=True, belt={"deadline_s": 0.3})
    routes = [one["route"] for one in commands.json_lines("run", "--source", "a.mp4", *options)]
    assert (routes[0], routes[-1]) == ("unsure", "arbiter")
    assert len(server.requests) < len(routes) == 40


def all_routed(commands, server, reuse=False, **more):
    arbiter = {"base_url": server.url, "reuse_verdicts": reuse}
    settings = {"decision": {"min_confidence": 1}, "arbiter": arbiter} | more
    (commands.folder / "line.yaml").write_text(json.dumps(settings))
    return "--config", "line.yaml"


def test_a_belt_goes_through_every_kind_of_reply_with_one_decision_a_fruit(
    commands, server, belt_video
):
    commands.environment["DASHSCOPE_API_KEY"] = KEY
    echo = completion(json.dumps({"reasoning": KEY, "variety": "none"}))
    faults = [
        slowly(2.5),
        lambda _: completion("{"),
        lambda _: choosing("Brick"),
        lambda _: None,
        lambda _: echo,
    ]
    parts = cycle([part for fault in faults for part in (last_candidate, fault)])
    server.play = lambda request: next(parts)(request)
    fruit = commands.json_lines("run", "--source", belt_video, *all_routed(commands, server))

    assert len({one["id"] for one in fruit}) == len(fruit) == 24
    assert (
        min(Counter(one["route"] for one in fruit)[route] for route in ("arbiter", "unsure")) >= 5
    )
    assert {one["outlet"] for one in fruit if one["route"] == "unsure"} == {"recheck"}
    with closing(sqlite3.connect(commands.folder / "state" / "records.sqlite")) as records:
        query = """SELECT route, fruit.variety = verdicts.variety
            FROM fruit JOIN verdicts USING (arbiter_case) WHERE late = ?"""
        assert set(records.execute(query, (0,))) == {("arbiter", 1), ("unsure", None)}
        assert {route for route, _ in records.execute(query, (1,))} == {"unsure"}
    assert not any(
        KEY.encode() in path.read_bytes() for path in commands.folder.glob("state/*.sqlite*")
    )

    first, second, *_ = (one for one in fruit if one["route"] == "arbiter")
    commands.run("edge-grade", "correct", first["id"], "--variety", first["variety"].lower())
    commands.run("edge-grade", "correct", second["id"], "--variety", "Quince")
    arbiter = json.loads(commands.run("edge-grade", "report", "--format", "json").stdout)["arbiter"]
    assert (arbiter["cases"], arbiter["corrected"], arbiter["agreed_with_correction"]) == (24, 2, 1)


def test_a_photo_is_sent_in_its_own_colours_with_three_described_candidates(
    commands, server, photos
):
    orange = photos / "cutouts_grocery" / "Orange.jpg"
    (line,) = commands.json_lines("image", orange, *all_routed(commands, server))
    (request,), (fruit,) = server.requests, line["fruits"]
    assert (fruit["route"], fruit["variety"]) == ("arbiter", candidates_in(request)[-1])
    picture, text = request["messages"][1]["content"]
    jpeg = base64.b64decode(picture["image_url"]["url"].removeprefix("data:image/jpeg;base64,"))
    blue, _, red = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[
        60:100, 60:100
    ].mean((0, 1))
    assert red > 2 * blue
    assert len(candidates_in(request)) == 3
    assert load_descriptions(None)["Orange"] in text["text"]
    assert request["enable_thinking"] is False
