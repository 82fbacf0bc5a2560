class Error(Exception):
    """The base of this package's exceptions. Files and memory raise OSError and MemoryError."""


class SettingError(Error, ValueError):
    """An unknown key, a value out of range, or settings that contradict each other."""


class InputError(Error, ValueError):
    """Data or a model that cannot be used."""


class DeviceError(Error, RuntimeError):
    """The GPU is missing or failed."""
