"""The gallery's head: what makes two fruit alike, whatever they lie on."""

from __future__ import annotations

import torch
from torch import Tensor, nn

DIRECTIONS = 48
# From blue, green and red: a little of the lightness, red against green, yellow against blue.
OPPONENTS = ((0.15, 0.15, 0.15), (0, -1, 1), (-1, 0.5, 0.5))
WEIGHT_A_LEVEL = 0.012


class Likeness(nn.Module):
    """The embedding along the ways in which the prompts differ, beside the skin's colour.

    The whole embedding tells a white ground from a belt as clearly as one variety from another.
    """

    directions: Tensor
    opponents: Tensor
    usual_embedding: Tensor
    usual_colour: Tensor

    def __init__(self, prompts: Tensor, fruit_bgr: Tensor, embeddings: Tensor) -> None:
        super().__init__()
        directions = torch.linalg.svd(prompts - prompts.mean(0), full_matrices=False).Vh
        self.register_buffer("directions", directions[:DIRECTIONS].contiguous())
        self.register_buffer("opponents", WEIGHT_A_LEVEL * torch.tensor(OPPONENTS))
        self.register_buffer("usual_embedding", embeddings.mean(0))
        self.register_buffer("usual_colour", _middle_colour(fruit_bgr).mean(0))

    def forward(self, pictures_bgr: Tensor, embedding: Tensor) -> Tensor:
        looks = nn.functional.normalize((self.directions @ (embedding - self.usual_embedding).T).T)
        colour = (_middle_colour(pictures_bgr) - self.usual_colour) @ self.opponents.T
        return torch.cat([looks, colour], 1)


def _middle_colour(pictures_bgr: Tensor) -> Tensor:
    side = int(pictures_bgr.shape[1])
    middle = slice(side * 3 // 10, side * 7 // 10)
    return pictures_bgr.float()[:, middle, middle].mean((1, 2))
