"""The belt itself."""

from __future__ import annotations

import numpy as np

from edge.simulator.textures import noise, plain, shaded
from edge.types import Picture

BELT_COLOURS_BGR = ((52, 50, 48), (135, 85, 40), (70, 92, 45), (150, 150, 148), (205, 208, 208))


def draw_belt(rng: np.random.Generator, shape: tuple[int, int], lanes: int) -> Picture:
    """Worn rollers that run along the x axis, between lane rails."""
    height, width = shape
    rollers = max(1, round(width / (height / lanes * rng.uniform(0.25, 0.6))))
    across = np.abs(np.sin(np.linspace(0, np.pi * rollers, width, endpoint=False)))
    from_rail = np.abs(np.sin(np.linspace(0, np.pi * lanes, height)))
    gain = (1 - rng.uniform(0.1, 0.4) * (1 - across**0.5))[None] * np.ones((height, 1))
    gain += 0.04 * noise(rng, shape, height / 40, stretch=6)
    gain[from_rail < 0.09] = rng.choice((0.5, 1.4))
    colour = np.multiply(
        BELT_COLOURS_BGR[rng.integers(len(BELT_COLOURS_BGR))], rng.uniform(0.8, 1.1)
    )
    return shaded(plain(shape, colour), gain)
