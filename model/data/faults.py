"""Naming every bad row or photo at once, so that mending them takes one round."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar, cast

from cbof.runtime.errors import CbofError

_MOST_NAMED = 10

Item = TypeVar("Item")
Read = TypeVar("Read")


def read_each(read: Callable[[Item], Read], items: Iterable[Item]) -> Iterator[Read]:
    """`map`, but the faults are raised together at the end."""
    faults: dict[str, None] = {}
    for item in items:
        try:
            result = read(item)
        except CbofError as error:
            faults[str(error)] = None
        else:
            yield result
    if faults:
        named, others = list(faults)[:_MOST_NAMED], len(faults) - _MOST_NAMED
        raise CbofError("; ".join(named) + (f"; and {others} more" if others > 0 else ""))


def together(train: Callable[[], Item], val: Callable[[], Read]) -> tuple[Item, Read]:
    """Read both parts, even if the first has faults."""
    first, second = read_each(lambda read: read(), (train, val))
    return cast(Item, first), cast(Read, second)
