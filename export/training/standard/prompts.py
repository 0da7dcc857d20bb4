"""The words from which the standard bundle's heads are made, as the text tower embeds them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import torch
from pydantic import Field
from torch import Tensor
from transformers import AutoTokenizer, SiglipTextModel

from edge.runtime.manifest import Calibration
from edge.settings.documents import Section, read_yaml
from edge.standard.published import REPOSITORY, REVISION

# It was trained on lower case, padded to this length.
TOKENS = 64
PROMPTS_A_BATCH = 32


class KindWords(Section):
    name: str | None = None
    looks: tuple[str, ...] = ()
    varieties: dict[str, str] = Field(default_factory=dict)
    prior: float = 0
    lenience: float = 0
    smooth: bool = False
    faint: bool = False


class Scales(Section):
    """Logits for a cosine similarity of 1, and what is added to them."""

    kind: float
    # Of the kinds' logits, so that a confidence means what it says.
    sharpness: float
    variety: float
    decay: float
    fruit_bias: float
    decay_bias: float


class Words(Section):
    kinds: dict[str, KindWords]
    things: tuple[str, ...]
    template: str
    sound: tuple[str, ...]
    decayed: tuple[str, ...]
    scales: Scales
    calibration: Calibration


def read_words() -> Words:
    return read_yaml(Path(__file__).with_name("prompts.yaml"), Words)


class TextTower:
    def __init__(self, template: str) -> None:
        self._template = template
        self._tokenizer = AutoTokenizer.from_pretrained(REPOSITORY, revision=REVISION)
        self._siglip = SiglipTextModel.from_pretrained(REPOSITORY, revision=REVISION)

    @torch.no_grad()
    def embedded(self, names: Sequence[str]) -> Tensor:
        """A row of unit length for each name."""
        prompts = [self._template.format(name) for name in names]
        tokens = self._tokenizer(
            prompts, padding="max_length", max_length=TOKENS, return_tensors="pt"
        )
        batches = tokens.input_ids.split(PROMPTS_A_BATCH)
        rows = torch.cat([self._siglip(input_ids=batch).pooler_output for batch in batches])
        return torch.nn.functional.normalize(rows)
