"""Where results go."""

from typing import Protocol

from cbof.runtime.results import Result


class Sink(Protocol):
    def write(self, result: Result) -> None: ...
    def close(self) -> None: ...
