"""A line's settings with its set-up, and its sources."""

from __future__ import annotations

from dataclasses import replace

from edge.camera.source import Source
from edge.camera.sources import Playback, adjusted, open_source, origin_of
from edge.errors import ConfigError
from edge.outputs.wiring import drives_sorter
from edge.settings.config import Config
from edge.simulator.belt import SimulatedBelt
from edge.store.records import state_folder
from edge.store.setup import Setup


def setup_of(given: Config) -> Setup:
    return Setup(given, state_folder(given.state), origin_of(given.sources[0]))


def sources_of(config: Config, *, wait: bool = False) -> list[Source]:
    """With `wait`, a camera need not be there yet."""
    specs, playback = config.sources, Playback()
    if len({(spec == "sim", origin_of(spec) == "camera") for spec in specs}) > 1:
        raise ConfigError("The sources have to be all cameras, all recordings, or all sim.")
    if origin_of(specs[0]) == "camera" and len(set(specs)) < len(specs):
        raise ConfigError("One camera is given twice. Give each source once.")
    if specs[0] == "sim":
        return [_simulated(config, number, playback) for number in range(len(specs))]
    sources = [
        open_source(spec, camera, wait=wait)
        for spec, camera in zip(specs, config.mounted, strict=True)
    ]
    rehearsal = not sources[0].live and drives_sorter(config.sorter, live=False)
    return [playback.playing(source) for source in sources] if rehearsal else sources


def _simulated(config: Config, number: int, playback: Playback) -> Source:
    camera = config.mounted[number]
    settings = config.simulator.model_copy(update={"cameras": len(config.sources)})
    belt = SimulatedBelt(settings, camera, number)
    source = Source("the simulated belt", belt.frames(), belt.fps, simulated=True)
    source = replace(source, simulated_travel=lambda: belt.travel_at(playback.time_s))
    return playback.playing(adjusted(source, camera))
