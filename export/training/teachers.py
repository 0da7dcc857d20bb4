"""Large pretrained models that label photos, so that nobody has to draw boxes."""

from __future__ import annotations

import cv2
import numpy as np
import torch
from torchvision.ops import box_convert, nms
from transformers import DetrForObjectDetection, SamConfig, SamModel

from edge.types import Floats, Mask, Picture
from export.training.hardware import best_device, mixed_precision

BOXER = "facebook/detr-resnet-50"
OUTLINER = "facebook/sam-vit-base"

# COCO names three fruits only, and calls the other kinds by the nearest round or edible thing.
FRUIT_LIKE = ("apple", "orange", "banana", "sports ball", "donut", "carrot", "broccoli", "cake")
BOXER_SIDE = 448
# Two of SAM's attention windows a side: a sixth of the work of its native 1024.
OUTLINER_SIDE = 448
PATCH_SIDE = 16


def _normalised(image_bgr: Picture, side: int) -> torch.Tensor:
    rgb = cv2.resize(image_bgr, (side, side), interpolation=cv2.INTER_CUBIC)[..., ::-1] / 255
    scaled = (rgb - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return torch.from_numpy(scaled).float()[None].permute(0, 3, 1, 2).to(best_device())


class Boxer:
    """Finds fruit and hands with DETR."""

    def __init__(self) -> None:
        self._model = DetrForObjectDetection.from_pretrained(BOXER).eval().to(best_device())
        ids = {name: int(index) for index, name in self._model.config.id2label.items()}
        self._classes = {"fruit": [ids[name] for name in FRUIT_LIKE], "hand": [ids["person"]]}

    @torch.inference_mode()
    def find(self, image_bgr: Picture, min_score: float) -> dict[str, Floats]:
        """Rows of x0, y0, x1, y1 and score, best first, under "fruit" and "hand"."""
        with mixed_precision():
            output = self._model(pixel_values=_normalised(image_bgr, BOXER_SIDE))
        height, width = image_bgr.shape[:2]
        corners = box_convert(output.pred_boxes[0].float().cpu(), "cxcywh", "xyxy").clamp(0, 1)
        boxes = corners * torch.tensor([width, height, width, height])
        probabilities = output.logits[0].float().cpu().softmax(-1)
        found = {}
        for kind, classes in self._classes.items():
            scores = probabilities[:, classes].sum(-1)
            keep = nms(boxes, scores, 0.5)
            keep = keep[scores[keep] >= min_score]
            found[kind] = torch.cat([boxes[keep], scores[keep, None]], 1).numpy()
        return found


class Outliner:
    """Turns boxes into masks with Segment Anything."""

    def __init__(self) -> None:
        native = SamModel.from_pretrained(OUTLINER).state_dict()
        config = SamConfig.from_pretrained(OUTLINER)
        config.vision_config.image_size = config.prompt_encoder_config.image_size = OUTLINER_SIDE
        config.prompt_encoder_config.image_embedding_size = OUTLINER_SIDE // PATCH_SIDE
        self._model = SamModel(config).eval()
        wanted = self._model.state_dict()
        self._model.load_state_dict(
            {name: _resampled(native[name], tensor.shape) for name, tensor in wanted.items()}
        )
        self._model.to(best_device())

    @torch.inference_mode()
    def look_at(self, image_bgr: Picture) -> None:
        """Encodes a photo once, for any number of prompts."""
        self._size_wh = np.array(image_bgr.shape[1::-1])
        with mixed_precision():
            pixels = _normalised(image_bgr, OUTLINER_SIDE)
            self._embedding = self._model.get_image_embeddings(pixels)

    def in_boxes(self, boxes_xyxy: Floats) -> list[tuple[Mask, float]]:
        """A mask for each box, with SAM's own estimate of its IoU."""
        corners = self._scaled(boxes_xyxy.reshape(-1, 2, 2)).flatten(2)
        return self._masks(input_boxes=corners, multimask_output=False)

    def at_points(self, points_xy: Floats) -> list[tuple[Mask, float]]:
        """Three candidate masks for each point: a part, a thing and a group of things."""
        return self._masks(input_points=self._scaled(points_xy[:, None]), multimask_output=True)

    def _scaled(self, points_xy: Floats) -> torch.Tensor:
        scaled = torch.from_numpy(points_xy * OUTLINER_SIDE / self._size_wh)
        return scaled.float()[None].to(best_device())

    @torch.inference_mode()
    def _masks(self, **prompt: object) -> list[tuple[Mask, float]]:
        with mixed_precision():
            output = self._model(image_embeddings=self._embedding, **prompt)
        logits = output.pred_masks[0].flatten(0, 1).float().cpu().numpy()
        size = self._size_wh.tolist()
        return [
            (cv2.resize(_smooth(mask), size, interpolation=cv2.INTER_CUBIC) > 0, quality)
            for mask, quality in zip(logits, output.iou_scores.flatten().tolist(), strict=True)
        ]


def _smooth(logits: Floats) -> Floats:
    """Removes the chequered pattern that SAM's upsampling leaves."""
    return cv2.GaussianBlur(logits, (3, 3), 0)


def _resampled(weights: torch.Tensor, shape: torch.Size) -> torch.Tensor:
    """Fits SAM's position tables, the only weights that depend on picture size, to a new size."""
    if weights.shape == shape:
        return weights
    if weights.ndim == 2:
        return torch.nn.functional.interpolate(weights.T[None], shape[0], mode="linear")[0].T
    grid = torch.nn.functional.interpolate(weights.permute(0, 3, 1, 2), shape[1:3], mode="bicubic")
    return grid.permute(0, 2, 3, 1)
