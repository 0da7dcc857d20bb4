"""The standard encoder's heads: how like each prompt a picture's embedding is."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from edge.kinds import plain_variety
from edge.runtime.manifest import Kind
from export.training.standard.likeness import Likeness
from export.training.standard.prompts import KindWords, TextTower, Words

OUTPUTS = ["logits", "fruit_logit", "decay_logit", "embedding"]
# The score of a place that only fills up a row. Its exponential is 0, and FP16 holds it.
NOTHING = -1000.0


def kinds_of(words: Words) -> dict[str, Kind]:
    return {
        kind: Kind(
            varieties=(plain_variety(kind), *said.varieties), smooth=said.smooth, faint=said.faint
        )
        for kind, said in words.kinds.items()
    }


def _looks(kind: str, said: KindWords) -> list[str]:
    name = said.name or kind
    return [name, f"rotten {name}", *said.looks]


class Prompts(nn.Module):
    """Scores each prompt of each group. Groups may differ in length."""

    rows: Tensor
    places: Tensor
    filling: Tensor

    def __init__(self, groups: Sequence[Sequence[str]], text: TextTower, scale: float) -> None:
        super().__init__()
        names = list(dict.fromkeys(name for group in groups for name in group))
        longest = max(map(len, groups))
        places = [[names.index(name) for name in group] for group in groups]
        padded = torch.tensor([row + [-1] * (longest - len(row)) for row in places])
        self.register_buffer("rows", scale * text.embedded(names))
        self.register_buffer("places", padded.clamp(min=0))
        self.register_buffer("filling", NOTHING * (padded < 0).float())

    def forward(self, embedding: Tensor) -> Tensor:
        # As the left factor, the rows are never stored in 8 bits, which would blur close scores.
        return (self.rows @ embedding.T).T[:, self.places] + self.filling


class StandardEncoder(nn.Module):
    """One pass of the tower, and every head. `fruit_bgr` are crops of all sorts of fruit."""

    def __init__(self, tower: nn.Module, words: Words, fruit_bgr: Tensor) -> None:
        super().__init__()
        self.tower, self.heads = tower, PromptHeads(words, TextTower(words.template))
        groups = (self.heads.kinds, self.heads.things, self.heads.varieties)
        prompts = nn.functional.normalize(torch.cat([group.rows for group in groups]))
        with torch.no_grad():
            self.likeness = Likeness(prompts, fruit_bgr, tower(fruit_bgr))

    def forward(self, pictures_bgr: Tensor) -> tuple[Tensor, ...]:
        embedding = self.tower(pictures_bgr)
        return *self.heads(embedding), self.likeness(pictures_bgr, embedding)


class PromptHeads(nn.Module):
    named: Tensor
    priors: Tensor
    decay_rows: Tensor
    decay_biases: Tensor

    def __init__(self, words: Words, text: TextTower) -> None:
        super().__init__()
        kinds, scales = words.kinds.items(), words.scales
        self.kinds = Prompts([_looks(*kind) for kind in kinds], text, scales.kind)
        self.things = Prompts([words.things], text, scales.kind)
        varieties = [[said.name or kind, *said.varieties.values()] for kind, said in kinds]
        self.varieties = Prompts(varieties, text, scales.variety)
        self.register_buffer("named", (self.varieties.filling == 0).flatten().nonzero()[:, 0])
        self.register_buffer("priors", torch.tensor([said.prior for _, said in kinds]))

        def mean_of(states: Sequence[str]) -> Tensor:
            names = [f"{state} {said.name or kind}" for kind, said in kinds for state in states]
            return text.embedded(names).reshape(len(kinds), len(states), -1).mean(1)

        towards_decay = mean_of(words.decayed) - mean_of(words.sound)
        self.register_buffer("decay_rows", scales.decay * towards_decay)
        lenience = torch.tensor([said.lenience for _, said in kinds])
        self.register_buffer("decay_biases", scales.decay_bias - lenience)
        self._fruit_bias, self._sharpness = scales.fruit_bias, scales.sharpness

    def forward(self, embedding: Tensor) -> tuple[Tensor, ...]:
        kinds = _any_of(self.kinds(embedding)) + self.priors
        chances = (self._sharpness * kinds).log_softmax(1)
        logits = chances[:, :, None] + self.varieties(embedding).log_softmax(2)
        fruit = _any_of(kinds) - _any_of(self.things(embedding).flatten(1)) + self._fruit_bias
        decay_by_kind = (self.decay_rows @ embedding.T).T + self.decay_biases
        decay = (chances.exp() * decay_by_kind).sum(1)
        return logits.flatten(1)[:, self.named], fruit, decay


def _any_of(scores: Tensor) -> Tensor:
    """logsumexp over the last axis, written out so that no runtime lets it overflow in FP16."""
    best = scores.amax(-1, keepdim=True)
    return best[..., 0] + (scores - best).exp().sum(-1).log()
