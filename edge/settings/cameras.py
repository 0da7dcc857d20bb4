"""The settings of the cameras: those that all share, and each one's own."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from edge.settings.documents import Count, Number, Section, Share

MAX_CAMERAS = 4
DIRECTIONS_XY = {"right": (1, 0), "left": (-1, 0), "down": (0, 1), "up": (0, -1)}

Direction = Literal["right", "left", "down", "up"]
CameraNumber = Annotated[Count, Field(ge=1, le=MAX_CAMERAS)]
ColourGain = Annotated[Number, Field(ge=0.25, le=4)]
# The name of a value in a GenICam camera's own description.
Feature = Annotated[str, Field(pattern=r"^\w{1,40}$")]


class CameraConfig(Section):
    width: Count = Field(default=1280, ge=64, le=8192)
    height: Count = Field(default=720, ge=64, le=8192)
    fps: Number = Field(default=30, gt=0, le=1000)
    timeout_s: Number = Field(default=5, gt=0, le=600)
    frozen_s: Number = Field(default=1.5, gt=0, le=3600)
    exposure_ms: Number | None = Field(default=None, ge=0.1, le=1000)
    white_balance_k: Count | None = Field(default=None, ge=2000, le=10_000)
    colour_gains: tuple[ColourGain, ColourGain, ColourGain] = (1, 1, 1)
    gain_db: Number | None = Field(default=None, ge=0, le=60)
    pixel_format: Feature | None = None
    trigger: Feature | None = None
    crop: tuple[Share, Share, Share, Share] = (0, 0, 1, 1)

    @model_validator(mode="after")
    def _crop_leaves_a_picture(self) -> CameraConfig:
        left, top, right, bottom = self.crop
        if min(right - left, bottom - top) < 0.05:
            raise ValueError("crop is [left, top, right, bottom], at least 0.05 apart each way")
        return self


class MountedCamera(CameraConfig):
    """One camera of a line. Lengths are in lengths of the first camera's picture."""

    offset: Number = Field(default=0, ge=-8, le=8)
    shift: Number = Field(default=0, ge=-2, le=2)
    mirrored: bool = False
    direction: Literal["auto", Direction] = "auto"
    angle_deg: Number = Field(default=0, ge=-180, le=180)

    @model_serializer(mode="wrap")
    def _only_what_was_given(self, whole: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """The rest comes from the settings that all cameras share."""
        return {name: value for name, value in whole(self).items() if name in self.model_fields_set}
