"""A doubtful head is believed beside a sure one, and nowhere else."""

import pytest

from cbof.runtime.geometry.boxes import Square
from support.simulation import Device

SURE, SIDE = 1, 40.0


class Doubting(Device):
    """Of every head but the first, it is as sure as `logit` says."""

    def __init__(self, places, logit):
        self._doubt = logit
        super().__init__({1 + i: Square(100 + x * SIDE, 300, SIDE) for i, x in enumerate(places)})

    def _logit(self, name):
        return super()._logit(name) if name in (None, SURE) else self._doubt


def reported(places, logit):
    _, heads = Doubting(places, logit).run(60)[-1]
    return sorted(round((head.x - 100) / SIDE) for head, _ in heads.values())


@pytest.mark.parametrize("logit", [1.5, 4])
def test_company_reaches_ten_heads_and_is_not_passed_on(logit):
    assert reported([0, 8], logit) == [0, 8]
    assert reported([0, 12], logit) == [0]
    assert reported([0, 8, 16, 24], logit) == [0, 8]
