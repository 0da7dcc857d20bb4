"""Real Mosquitto, real services and a real subscriber."""

import json
import subprocess
from contextlib import ExitStack

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.conftest import Commands, free_port, needs, until
from tests.station import serving

pytestmark = needs("mosquitto")


class Broker:
    def __init__(self, folder):
        self.folder, self.port, self.process, self.heard = folder, free_port(), None, []
        self.subscriber = Client(CallbackAPIVersion.VERSION2, "office", clean_session=False)
        self.subscribed, self.settings = [], "allow_anonymous true\n"

    def start(self):
        (self.folder / "mosquitto.conf").write_text(
            f"listener {self.port} 127.0.0.1\nuser root\npersistence true\nmax_queued_messages 0\n"
            f"persistence_location {self.folder}/\nlog_dest none\n{self.settings}"
        )
        self.process = subprocess.Popen(["mosquitto", "-c", self.folder / "mosquitto.conf"])

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def subscribe(self):
        client = self.subscriber
        client.on_connect = lambda *_: client.subscribe("edge-grade/#", qos=1)
        client.on_subscribe = lambda *_: self.subscribed.append(True)
        client.on_message = lambda *a: self.heard.append((a[2].topic, json.loads(a[2].payload)))
        client.reconnect_delay_set(1, 1)
        client.connect_async("127.0.0.1", self.port)
        client.loop_start()
        until(lambda: self.subscribed)

    def under(self, topic):
        return [content for name, content in self.heard if name == f"edge-grade/{topic}"]

    def line(self, station, **more):
        return {"host": "127.0.0.1", "port": self.port, "tls": False, "station": station} | more


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path)
    yield broker
    broker.subscriber.disconnect()
    broker.subscriber.loop_stop()
    broker.stop()


def test_a_subscriber_ends_with_every_fruit_of_three_stations_through_a_restart(broker, tmp_path):
    broker.start()
    broker.subscribe()
    with ExitStack() as held:
        lines = {}
        for name in ("north", "middle", "south"):
            (tmp_path / name).mkdir()
            lines[name] = held.enter_context(
                serving(Commands(tmp_path / name), mqtt=broker.line(name))
            )
        until(lambda: all(broker.under(f"{name}/fruit") for name in lines))
        broker.stop()
        for service in lines.values():
            assert service.until_alarm("Results wait in the record")
            service.until_more_fruit()
        broker.start()
        for service in lines.values():
            until(lambda one=service: "broker" not in str(one.health()))
            service.stop()
    for name, service in lines.items():
        until(lambda one=name: broker.under(f"{one}/health")[-1]["online"] is False)
        heard = {fruit["id"]: fruit for fruit in broker.under(f"{name}/fruit")}
        assert heard == {fruit["id"]: fruit | {"station": name} for fruit in service.fruit}
        assert broker.under(f"{name}/lots/1")[-1]["fruit"] == len(service.fruit)


def test_what_a_run_could_not_send_goes_with_the_next_and_older_records_stay(broker, commands):
    short = {"fruit": 4, "stops": False, "step_diameters": 0.8}
    for mqtt in ({}, broker.line("one")):
        with serving(commands, simulator=short, mqtt=mqtt) as service:
            assert service.wait() == 0
    broker.start()
    broker.subscribe()
    with serving(commands, simulator=short, mqtt=broker.line("one")) as service:
        assert service.wait() == 0
    until(lambda: {fruit["id"] for fruit in broker.under("one/fruit")} == set(range(5, 13)))


@needs("openssl")
def test_tls_checks_the_broker_and_the_will_tells_of_a_kill(broker, commands, tmp_path):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
    make += "-subj /CN=broker -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    subprocess.run(
        ["mosquitto_passwd", "-c", "-b", "users", "line", "hunter2"], cwd=tmp_path, check=True
    )
    broker.settings = f"certfile {tmp_path}/cert.pem\nkeyfile {tmp_path}/key.pem\n"
    broker.settings += f"password_file {tmp_path}/users\n"
    broker.subscriber.tls_set(str(tmp_path / "cert.pem"))
    broker.subscriber.username_pw_set("line", "hunter2")
    broker.start()
    broker.subscribe()
    commands.environment["EDGE_MQTT_PASSWORD"] = "hunter2"
    line = broker.line("one", tls=True, username="line")
    with serving(commands, mqtt=line) as service:
        service.until_alarm("is not trusted")
    assert broker.heard == []
    with serving(commands, mqtt=line | {"ca_file": "cert.pem"}) as service:
        until(lambda: broker.under("one/fruit") and broker.under("one/health"))
        assert broker.under("one/health")[-1]["online"]
    until(lambda: broker.under("one/health")[-1] == {"online": False, "ready": False})
    assert "hunter2" not in "".join(service.log)
