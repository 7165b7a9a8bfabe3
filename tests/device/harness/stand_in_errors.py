"""The errors that the stand-in raises in CuPy's name."""


class CUDARuntimeError(RuntimeError):
    def __init__(self, status, text):
        super().__init__(text)
        self.status = status


class OutOfMemoryError(MemoryError):
    """What CuPy's pool raises. It has no status."""
