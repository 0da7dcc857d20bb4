import csv
import io
import socket

import pytest

from edge.console.app import MAX_UPLOAD_BYTES
from edge.console.guard import REQUESTS
from export.training.folders import read_class_folders
from tests.conftest import Commands, until
from tests.station import serving

TOKEN = "a-token-for-this-test"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    belt = {"fruit": 20_000, "stops": False, "grade": "bad"}
    with serving(Commands(tmp_path_factory.mktemp("api")), simulator=belt) as service:
        service.until_more_fruit(8)
        yield service


def test_no_picture_is_encoded_until_someone_watches_and_viewers_share_each(service):
    assert service.metrics()["console_pictures_total"] == 0
    picture = until(lambda: (got := service.http.get("/api/picture")).status_code == 200 and got)
    assert picture.content.startswith(b"\xff\xd8")
    seen = {service.http.get("/api/picture").content for _ in range(30)} | {picture.content}
    assert service.metrics()["console_pictures_total"] == len(seen)


def test_metrics_health_and_status_agree_with_what_was_announced(service):
    announced = len(service.fruit)
    metrics, status = service.metrics(), service.http.get("/api/status").json()
    counted = sum(value for name, value in metrics.items() if name.startswith("fruit_total"))
    assert min(counted, status["lot"]["fruit"]) >= announced
    assert sum(status["lot"]["grades"].values()) == status["lot"]["fruit"]
    assert (metrics["simulated"], metrics['lost_total{what="records"}']) == (1, 0)
    assert all(reject["reason"].startswith("bad") for reject in status["rejects"])
    until(lambda: service.http.get("/health").status_code == 200)


def test_the_api_has_a_page_and_a_schema(service):
    page = service.http.get("/docs").text
    for path in service.http.get("/openapi.json").json()["paths"]:
        assert f" {path}</h2>" in page
    assert "ball_mm" in page


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 400),
        ({"Host": "127.0.0.1.other.example:8642"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_a_foreign_host_or_page_changes_nothing(service, headers, status):
    before = service.health()["lot"]
    assert service.http.post("/api/lots", json={}, headers=headers).status_code == status
    assert service.health()["lot"] == before


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        ("/api/lots", {"recipe": "line.yaml"}, "no such recipe"),
        ("/api/lots", {"recipe": "eu-lemons"}, "not calibrated"),
        ("/api/lots", {"name": "x" * 201}, "up to 200"),
        ("/api/lots", {"groewr": "A"}, "groewr"),
        ("/api/fruit/1/correction", {"grade": "superb"}, "no grade"),
        ("/api/fruit/1/correction", {"variety": "../up"}, "cannot be a name"),
        ("/api/fruit/99999999/correction", {"grade": "bad"}, "no fruit"),
        (f"/api/fruit/{10**30}/note", {}, "less than"),
        ("/api/size", {"ball_mm": 2}, "ball_mm"),
    ],
)
def test_bad_input_is_refused_by_its_cause(service, path, content, cause):
    refused = service.http.post(path, json=content)
    assert refused.status_code in (400, 422)
    assert cause in refused.json()["detail"]


def test_a_faulty_upload_is_named_and_teaches_nothing(service):
    lesson = {"data": {"name": "Quince", "fruit": 1}, "files": {"photos": ("notes.jpg", b"text")}}
    assert "notes.jpg is not a picture" in service.http.post("/api/varieties", **lesson).text
    assert service.http.get("/api/choices").json()["taught"] == []


def test_a_body_past_its_limit_is_refused_before_it_is_sent(service):
    assert service.http.post("/api/lots", json={"name": "x" * 200_000}).status_code == 413
    with socket.create_connection(("127.0.0.1", service.http.base_url.port), 30) as browser:
        browser.sendall(
            "POST /api/varieties HTTP/1.1\r\nHost: localhost\r\n"
            f"Content-Length: {MAX_UPLOAD_BYTES + 1}\r\n"
            "Content-Type: multipart/form-data; boundary=b\r\n\r\n".encode()
        )
        assert b" 413 " in browser.recv(100)


def test_corrections_keep_the_decision_and_export_as_folders_that_training_reads(service):
    fruit = [one["id"] for one in service.fruit[:8]]
    for number, grade in zip([*fruit, fruit[0]], ["bad", "good"] * 4 + ["Good"], strict=True):
        corrected = service.http.post(
            f"/api/fruit/{number}/correction", json={"grade": grade}
        ).json()
    assert (corrected["grade"], corrected["correction"]) == ("bad", {"grade": "good"})
    commands = service.commands
    assert "No fruit" in commands.run("edge-grade", "export-corrections", "out", fails=True).stderr
    commands.run("edge-grade", "export-corrections", "out", "--simulated")
    splits = read_class_folders(commands.folder / "out" / "grade").values()
    labels = {int(item.path.stem): item.grades for items in splits for item in items}
    assert [labels[number][0] for number in fruit] == ["good", "good", *["bad", "good"] * 3]


def test_the_site_s_own_recipe_opens_a_lot_and_the_old_one_is_reported(service):
    recipes = service.commands.folder / "state" / "recipes"
    recipes.mkdir()
    (recipes / "juice.yaml").write_text("{name: juice, rules: [{outlet: press}]}")
    lot = service.http.post("/api/lots", json={"recipe": "juice", "grower": "=A"}).json()
    until(lambda: any(f["lot"] == lot["id"] and f["outlet"] == "press" for f in service.fruit))
    text = service.http.get(f"/api/lots/{lot['id']}/report?format=csv").text
    assert {row["grower"] for row in csv.DictReader(io.StringIO(text))} == {"'=A"}
    assert [one["id"] for one in service.http.get("/api/lots").json()] == [2, 1]


def test_a_second_service_on_the_same_state_is_refused(service):
    refused = service.commands.run("edge-grade", "run", "--headless", fails=True)
    assert "Another edge-grade run is using" in refused.stderr


def test_a_taken_port_costs_the_console_and_not_the_grading(service, commands):
    short = {"fruit": 3, "stops": False, "step_diameters": 1}
    with serving(commands, console={"port": service.http.base_url.port}, simulator=short) as second:
        assert (second.wait(), len(second.fruit)) == (0, 3)
    assert "No console at" in "".join(second.log)


def test_a_flood_is_refused(service):
    with socket.create_connection(("127.0.0.1", service.http.base_url.port), 30) as caller:
        # Refused for its host, which costs nothing, until it is refused for its rate.
        def flood():
            caller.sendall(b"GET / HTTP/1.1\r\nHost: other\r\n\r\n" * REQUESTS.amount)
            return b" 429 " in caller.recv(1_000_000)

        until(flood)
    until(lambda: service.http.get("/health").status_code != 429)


def test_another_address_needs_a_token(commands):
    (commands.folder / "open.yaml").write_text("console: {host: 0.0.0.0}")
    refused = commands.run("edge-grade", "run", "--config", "open.yaml", fails=True)
    assert "needs a token" in refused.stderr


def test_with_a_token_nothing_is_shown_without_it(commands):
    commands.environment["EDGE_CONSOLE_TOKEN"] = TOKEN
    with serving(commands) as service:
        until(service.health)
        for path in ("/api/status", "/api/picture", "/metrics", "/health", "/openapi.json"):
            assert service.http.get(path, headers={"Authorization": "Bearer no"}).status_code == 401
        assert "sign-in" in service.http.get("/").headers["Location"]
        assert service.http.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).is_success
        assert not service.http.post("/sign-in", data={"token": "wrong"}).cookies
        assert (
            TOKEN not in service.http.post("/sign-in", data={"token": TOKEN}).headers["Set-Cookie"]
        )
        assert service.http.get("/api/status").is_success
    assert TOKEN not in "".join(service.log)
