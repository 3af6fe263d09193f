"""What runs a model: an array in, an array out."""

from typing import Protocol

from cbof.runtime.images import Floats

InputShape = tuple[int, int, int]  # channels, height, width


class Runner(Protocol):
    name: str

    def __call__(self, batch: Floats) -> Floats: ...
