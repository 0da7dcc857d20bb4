"""Publishes fruit, lots and health. The record is the queue, so an absent broker loses nothing."""

from __future__ import annotations

import json
import logging
import math
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from edge.errors import ConfigError, StoreError
from edge.settings.config import MqttConfig
from edge.settings.secrets import secret
from edge.store.records import Records, Row, as_announced, lot_as_json
from edge.system.health import Alarm, Health

log = logging.getLogger(__name__)

KEEPALIVE_S, LONGEST_PAUSE_S = 15, 15
IDLE_S, NEWS_EVERY_S, FLUSH_S = 0.1, 2, 5
MAX_UNCONFIRMED = 200
# For paho to send what it still holds.
START_OVER_AFTER_S = 0.5
# A broker that is killed forgets what it had confirmed but not yet saved or passed on.
REPEATED_FRUIT = 200
OFFLINE = json.dumps({"online": False, "ready": False})


class Publisher:
    """Sends each fruit at least once: a subscriber tells a repeat by `station` and `id`."""

    def __init__(
        self, config: MqttConfig, state: Path, health: Health, status: Callable[[], Row]
    ) -> None:
        self._config, self._health, self._status = config, health, status
        self._topic, self._client = f"{config.topic}/{config.station}", _client(config)
        self._client.will_set(f"{self._topic}/health", OFFLINE, qos=1, retain=True)
        self._client.on_connect = self._connected
        self._client.on_connect_fail = lambda *_: self._away("cannot be reached, or is not trusted")
        self._client.on_disconnect = lambda *_: self._away("has dropped the connection")
        self._records = Records(state)
        # What was recorded before MQTT was set up stays on the device.
        self._records.change(
            "INSERT OR IGNORE INTO published SELECT ?, coalesce(max(id), 0), ? FROM fruit",
            *(config.station, status()["lot"]),
        )
        (self._saved,) = self._records.rows(
            "SELECT * FROM published WHERE station = ?", config.station
        )
        self._first = self._sent = self._confirmed = self._saved["fruit"]
        self._first_lot, self._lots = self._saved["lot"], dict[int, Row]()
        self._unconfirmed: deque[tuple[int | None, MQTTMessageInfo]] = deque()
        self._start_over, self._closing = threading.Event(), threading.Event()
        self._is_away = False
        self._thread = threading.Thread(target=self._publish, name="mqtt")

    def __enter__(self) -> Publisher:
        self._client.connect_async(self._config.host or "", self._config.port, KEEPALIVE_S)
        self._client.loop_start()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        if self._client.is_connected():
            with suppress(RuntimeError):
                self._send("health", OFFLINE, retain=True).wait_for_publish(1)
        self._client.disconnect()
        self._records.close()

    def _connected(self, _client: Client, _data: Any, _flags: Any, reason: Any, _more: Any) -> None:
        if reason.is_failure:
            self._away(f"refuses this station ({reason})")
            return
        self._is_away = False
        self._health.set("broker", None)
        self._start_over.set()

    def _away(self, why: str) -> None:
        if not self._is_away and not self._closing.is_set():
            self._is_away, fault = True, f"The MQTT broker at {self._config.host} {why}."
            remedy = (
                "Results wait in the record. Check the network, the broker and mqtt's settings."
            )
            self._health.set("broker", Alarm("link", fault, remedy))

    def _publish(self) -> None:
        news_s, until_s = 0.0, math.inf
        while time.monotonic() < until_s:
            if self._closing.is_set() and until_s == math.inf:
                news_s, until_s = 0, time.monotonic() + FLUSH_S
            # The recorder raises the alarm for a disk that fails.
            with suppress(StoreError):
                if connected := self._client.is_connected():
                    self._send_fruit()
                    if time.monotonic() > news_s and len(self._unconfirmed) < 2 * MAX_UNCONFIRMED:
                        news_s = time.monotonic() + NEWS_EVERY_S
                        self._save_place()
                        self._send_news()
                if until_s < math.inf and not (connected and self._unconfirmed):
                    break
            time.sleep(IDLE_S / 10 if self._unconfirmed and connected else IDLE_S)
        with suppress(StoreError):
            self._save_place()

    def _send_fruit(self) -> None:
        if self._start_over.is_set():
            self._start_over.clear()
            self._closing.wait(START_OVER_AFTER_S)
            self._sent = self._confirmed = max(self._first, self._confirmed - REPEATED_FRUIT)
            self._unconfirmed.clear()
            self._lots.clear()
        while self._unconfirmed and _is_confirmed(self._unconfirmed[0][1]):
            self._confirmed = self._unconfirmed.popleft()[0] or self._confirmed
        query = """SELECT fruit.*, simulated FROM fruit JOIN lots ON lots.id = lot
            WHERE fruit.id > ? ORDER BY fruit.id LIMIT ?"""
        room = max(0, MAX_UNCONFIRMED - len(self._unconfirmed))
        for row in self._records.rows(query, self._sent, room):
            fruit = as_announced(row) | {"simulated": bool(row["simulated"])}
            self._unconfirmed.append((row["id"], self._send("fruit", self._as_json(fruit))))
            self._sent = row["id"]

    def _send_news(self) -> None:
        news = {"health": self._status() | {"online": True}}
        for lot in map(lot_as_json, self._records.lots(from_lot=self._first_lot)):
            if self._lots.get(lot["id"]) != lot:
                news[f"lots/{lot['id']}"] = self._lots[lot["id"]] = lot
        for topic, content in news.items():
            self._unconfirmed.append((None, self._send(topic, self._as_json(content), retain=True)))

    def _save_place(self) -> None:
        """A closed lot is followed until it is final, for fruit that was in view joins it."""
        if not any(fruit is None for fruit, _ in self._unconfirmed):
            simulated = self._status()["simulated"]
            own = {n: lot for n, lot in self._lots.items() if lot["simulated"] == simulated}
            unfinished = (n for n, lot in own.items() if not lot["final"])
            self._first_lot = min(unfinished, default=self._first_lot)
            self._lots = {n: lot for n, lot in self._lots.items() if n >= self._first_lot}
        place = {"fruit": self._confirmed, "lot": self._first_lot}
        if self._saved | place != self._saved:
            statement = "UPDATE published SET fruit = ?, lot = ? WHERE station = ?"
            self._records.change(statement, *place.values(), self._config.station)
            self._saved |= place

    def _as_json(self, content: Row) -> str:
        return json.dumps({"station": self._config.station} | content)

    def _send(self, topic: str, text: str, *, retain: bool = False) -> MQTTMessageInfo:
        message = self._client.publish(f"{self._topic}/{topic}", text, qos=1, retain=retain)
        if message.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
            # Connections that broke one after another have filled paho's queue with repeats.
            self._start_over.set()
        return message


def _is_confirmed(message: MQTTMessageInfo) -> bool:
    """One that met a broken connection is sent again after the next has been made."""
    return not message.rc and message.is_published()


def _client(config: MqttConfig) -> Client:
    client = Client(CallbackAPIVersion.VERSION2, f"edge-grade-{config.station}")
    client.reconnect_delay_set(1, LONGEST_PAUSE_S)
    client.max_inflight_messages_set(MAX_UNCONFIRMED // 2)
    client.max_queued_messages_set(10 * MAX_UNCONFIRMED)
    password = secret("EDGE_MQTT_PASSWORD") if config.username else None
    if password and not config.tls and config.host not in ("localhost", "127.0.0.1", "::1"):
        raise ConfigError("The MQTT password would be sent unencrypted. Set mqtt.tls to true.")
    client.username_pw_set(config.username, password)
    if config.tls:
        try:
            context = ssl.create_default_context(cafile=config.ca_file)
            if config.cert_file:
                context.load_cert_chain(config.cert_file, config.key_file, password="")
        except OSError as error:
            raise ConfigError(
                f"Cannot use mqtt's ca_file, cert_file or key_file: {error}. Give PEM files."
            ) from None
        client.tls_set_context(context)
    return client
