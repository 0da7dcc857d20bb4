"""SigLIP's picture tower, at its published size or a smaller one."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from transformers import SiglipVisionModel

from edge.standard.published import REPOSITORY, REVISION

PUBLISHED_SIDE_PX, PATCH_PX = 224, 16


class PictureTower(nn.Module):
    """Gives each picture's embedding, at unit length."""

    def __init__(self, side_px: int = PUBLISHED_SIDE_PX) -> None:
        super().__init__()
        self.side_px = side_px
        self.siglip: Any = SiglipVisionModel.from_pretrained(REPOSITORY, revision=REVISION)
        self.siglip.requires_grad_(False)
        grid, cells = PUBLISHED_SIDE_PX // PATCH_PX, side_px // PATCH_PX
        # Picked and not interpolated: the tower uses a few particular places as scratch space.
        picked = torch.linspace(0, grid - 1, cells).round().long()
        table = self.siglip.embeddings.position_embedding.weight.unflatten(0, (grid, grid))
        self.positions = nn.Parameter(table[picked][:, picked].flatten(0, 1))

    def forward(self, pictures_bgr: Tensor) -> Tensor:
        rgb = pictures_bgr.float().permute(0, 3, 1, 2)[:, [2, 1, 0]] / 127.5 - 1
        patches = self.siglip.embeddings.patch_embedding(rgb).flatten(2).transpose(1, 2)
        tokens = self.siglip.encoder(inputs_embeds=patches + self.positions).last_hidden_state
        return nn.functional.normalize(self.siglip.head(self.siglip.post_layernorm(tokens)).float())

    def adjustable(self) -> dict[str, nn.Parameter]:
        """Positions, biases and norms. The large matrices always stay as they were published."""
        parameters = self.named_parameters()
        return {name: p for name, p in parameters if p.ndim == 1 or name == "positions"}
