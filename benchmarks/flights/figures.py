"""The benchmark's rows, and their table."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from statistics import mean

from cbof.benchmarks.flights import followers, locked, restarts, unlocked
from cbof.benchmarks.flights.clips import Clip
from cbof.benchmarks.papers.report import table

NANOTRACK = "NanoTrack"
Figures = dict[str, dict[str, float]]  # by row, then by clip


class Rows(str, Enum):
    locked = "locked"
    budget = "budget"
    restarts = "restarts"
    photos = "photos"
    everyone = "everyone"
    nobody = "nobody"


@dataclass(frozen=True)
class Trial:
    """What is measured, and on what."""

    clips: Sequence[Clip]
    trackers: Mapping[str, followers.NewTracker]  # ours, by name
    peers: Mapping[str, followers.Start] = field(default_factory=dict)
    budget_ms: float | None = None  # None: a third of NanoTrack's time, if that is a peer
    every: int = 10  # frames between those that are taken as photos
    nobody: Sequence[Clip] = ()
    draw: Path | None = None  # a folder for the videos and the sheet of false tracks

    def measure(self, rows: Collection[Rows] = tuple(Rows)) -> Figures:
        figures: Figures = defaultdict(dict)
        single = [clip for clip in self.clips if clip.is_of_one]

        def note(who: str, where: str, measures: Mapping[str, float]) -> None:
            for measure, value in measures.items():
                figures[f"{who}: {measure}"][where] = value

        def follow(starts: Mapping[str, followers.Start]) -> None:
            for clip in single if starts else ():
                for name, steps in locked.play(clip, starts, self.draw).items():
                    note(name, clip.name, locked.score(steps))

        everyone = {**{x: followers.ours(new) for x, new in self.trackers.items()}, **self.peers}
        if Rows.locked in rows:
            follow(everyone)
        elif Rows.budget in rows and not self.budget_ms:
            follow(self.peers)
        their_ms = over_clips(figures.get(f"{NANOTRACK}: ms a frame", {}).values())
        if Rows.budget in rows and (budget := self.budget_ms or their_ms / 3) > 0:
            starts = {
                f"{x} in budget": followers.ours(new, budget) for x, new in self.trackers.items()
            }
            follow(starts)
            figures["the budget, ms"] = {clip.name: budget for clip in single}
        for clip in single if Rows.restarts in rows else ():
            played: dict[str, list[locked.Step]] = defaultdict(list)
            for view, part in restarts.parts(clip):
                for name, steps in locked.play(part, everyone).items():
                    played[f"{name}, {view}"] += steps
            for name, steps in played.items():
                note(name, clip.name, dict(list(locked.score(steps).items())[:2]))
        for name, new in self.trackers.items():
            if Rows.photos in rows:
                tracker = new()
                for clip in single:
                    measures = unlocked.single_frames(tracker, clip, self.every)
                    note(f"{name}, single frames", clip.name, measures)
            for clip in self.clips if Rows.everyone in rows else ():
                if not clip.is_of_one:
                    note(f"{name}, {clip.name}", "", unlocked.everyone(new, clip))
            if Rows.nobody in rows and self.nobody:
                sheet = self.draw / f"false tracks, {name}.jpg" if self.draw else None
                note(name, "", unlocked.false_tracks(new, self.nobody, sheet))
        return dict(figures)


def over_clips(values: Iterable[float]) -> float:
    """The mean of those that were measured. Each clip counts alike."""
    measured = [value for value in values if not math.isnan(value)]
    return mean(measured) if measured else math.nan


def cell(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.{2 if abs(value) < 10 else 1}f}"


def report(figures: Figures, title: str) -> str:
    clips = list(dict.fromkeys(clip for row in figures.values() for clip in row if clip))
    rows = [
        [name, cell(over_clips(row.values())), *(cell(row.get(x, math.nan)) for x in clips)]
        for name, row in figures.items()
    ]
    return table(title, ["", "Mean", *clips], rows)
