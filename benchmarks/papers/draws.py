"""The random splits that 15-Scene's and Caltech-101's protocols ask for."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from cbof.model.data.items import Labelled


def drawn(photos: Sequence[Labelled], seed: int, **counts: int) -> list[Labelled]:
    """In the same order, with up to this many of each class in each split, and the rest in none."""
    classes: dict[str, list[int]] = defaultdict(list)
    for index, photo in enumerate(photos):
        classes[photo.label].append(index)
    random, splits = Random(seed), dict[int, str]()
    for members in classes.values():
        random.shuffle(members)
        names = (name for name, count in counts.items() for _ in range(count))
        splits.update(zip(members, names, strict=False))
    return [replace(photo, split=splits.get(index, "unused")) for index, photo in enumerate(photos)]
