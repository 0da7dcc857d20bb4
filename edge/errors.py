"""Faults that a user can put right. Each message names the cause and the remedy."""

from __future__ import annotations


class EdgeError(Exception):
    """Shown by the commands as a message, without a traceback."""


class ConfigError(EdgeError):
    pass


class InputError(EdgeError):
    """A photo, video or data set that cannot be used."""


class CameraError(EdgeError):
    pass


class BundleError(EdgeError):
    pass


class NewerFormatError(EdgeError):
    """Stored by a later release. It is left untouched."""


class EngineError(EdgeError):
    """An engine that does not suit this machine, and has to be built again."""


class BuildError(EngineError):
    """A build that failed for a cause that may pass, such as a lack of memory."""


class StoreError(EdgeError):
    disk_is_full = False


class DamagedStoreError(StoreError):
    """Waiting or making room will not help."""


class GpuError(EdgeError):
    pass


class SorterError(EdgeError):
    pass
