"""Search the tracker's parameters on recorded observations.

The tracker runs once, and its observations are kept. Each trial then replays only the association
and the filters, so it takes a second or two. A replay cannot show where other parameters would
have looked, so confirm what it finds with `benchmarks.flights`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from statistics import mean
from typing import Annotated, Any, NamedTuple
from unittest.mock import patch

import cv2
import typer

from cbof.benchmarks.flights.clips import Clip, read_clips, whole
from cbof.benchmarks.flights.locked import percent, yaw_figures
from cbof.benchmarks.support.identity import identity
from cbof.runtime.limits import MAX_FACES
from cbof.runtime.results import Face
from cbof.runtime.tracking.parameters import DEFAULTS, Parameters
from cbof.runtime.tracking.report import face_of_track
from cbof.runtime.tracking.tracker import HeadTracker
from cbof.runtime.tracking.tracks.population import Population
from cbof.runtime.tracking.tracks.track import State

# What a replay of people can judge. The rest need footage of nobody, or of heads alone.
SEARCHED = (
    *(
        "match_margin",
        "person_weight",
        "same_body",
        "embedding_weight",
        "appearance_seconds",
        "lately_seconds",
    ),
    *("switch_margin", "recall_margin", "box_noise", "acceleration", "coasting_seconds"),
    *("camera_doubt", "size_seconds", "size_noise", "newcomers", "absence_weight"),
    *("turn_seconds", "independent_seconds", "travel_weight"),
)
_WORTHWHILE = 0.5  # points; a smaller gain would only fit these clips


class Recording(NamedTuple):
    clip: Clip
    predictions: list[tuple[Any, ...]]  # each frame's arguments to `Population.predict`
    updates: list[tuple[Any, ...]]  # and to `update`


def record(clip: Clip, model: str | None = None) -> Recording:
    tracker = HeadTracker(model=model, fps=clip.fps)
    people = tracker.pipeline.people
    if clip.is_of_one and (first := clip.subject(0)):
        tracker.lock(first.box)
    with (
        patch.object(people, "predict", wraps=people.predict) as predict,
        patch.object(people, "update", wraps=people.update) as update,
    ):
        for index, image in clip.frames():
            tracker(image, index / clip.fps)
    return Recording(clip, *([x.args for x in calls.call_args_list] for calls in (predict, update)))


def replay(recording: Recording, p: Parameters) -> Iterator[tuple[Face | None, list[Face]]]:
    """Each frame's subject, and everyone."""
    people, (clip, predictions, updates) = Population(MAX_FACES, p), recording
    if clip.is_of_one and (first := clip.subject(0)):
        people.subject.request(first.box)
    for prediction, (observations, _, time, *rest) in zip(predictions, updates, strict=True):
        people.predict(*prediction)
        people.update(observations, dict.fromkeys(people.tracks, False), time, *rest)
        seen = (x for x in people.shown if x.seen_at == time and x.state is State.CONFIRMED)
        faces = {x: face_of_track(x, True, "yaw-first", None, None) for x in seen}
        yield faces.get(people.subject.track) if people.subject.track else None, [*faces.values()]


def figures(recordings: Sequence[Recording], p: Parameters) -> dict[str, float]:
    """Percentages, each the mean over the clips that have it."""
    rows: list[dict[str, float]] = []
    for recording in recordings:
        clip, frames = recording.clip, list(enumerate(replay(recording, p)))
        if not clip.is_of_one:
            true = ({n: x.box for n, x in clip.people.get(i, {}).items()} for i, _ in frames)
            reported = ({face.id: whole(face) for face in faces} for _, (_, faces) in frames)
            rows.append({"IDF1": 100 * identity([zip(true, reported, strict=True)]).idf1})
            continue
        shown = [(truth, face) for i, (face, _) in frames if (truth := clip.subject(i))]
        right = [(x, face if face and x.holds(whole(face)) else None) for x, face in shown]
        found, named = (percent([bool(face) for _, face in each]) for each in (right, shown))
        yaw = next(iter(yaw_figures(right).values()))
        rows.append({"right": found, "wrong": named - found, "yaw": yaw})
    known = [(name, x) for row in rows for name, x in row.items() if not math.isnan(x)]
    return {name: mean(x for other, x in known if other == name) for name, _ in known}


def merit(measured: dict[str, float]) -> float:
    """Following a stranger is worse than admitting a loss."""
    weights = {"right": 1.0, "wrong": -2.0, "yaw": 0.5, "IDF1": 0.15}
    return sum(weights[name] * value for name, value in measured.items())


def search(recordings: Sequence[Recording], steps: Sequence[float]) -> Parameters:
    """One parameter at a time, up and down by each factor in turn."""
    best, highest = DEFAULTS, merit(figures(recordings, DEFAULTS))
    for step in steps:
        for name in SEARCHED:
            # A cosine has a far narrower range than the rest.
            for factor in (x ** (0.25 if name == "same_body" else 1) for x in (step, 1 / step)):
                trial = replace(best, **{name: float(f"{getattr(best, name) * factor:.2g}")})
                if (value := merit(figures(recordings, trial))) > highest + _WORTHWHILE:
                    best, highest = trial, value
                    break
    return best


def main(
    flights: Annotated[Path, typer.Argument(help="Clips, as `benchmarks.flights` reads them.")],
    model: Annotated[
        list[str] | None, typer.Option(help="default or open. May be repeated.")
    ] = None,
    step: Annotated[list[float] | None, typer.Option(help="Factors. Default: 1.6, 1.25.")] = None,
) -> None:
    cv2.setNumThreads(1)
    names = [None if name == "default" else name for name in model or ["default"]]
    recordings = [record(clip, name) for name in names for clip in read_clips(flights)]
    best = search(recordings, step or (1.6, 1.25))
    for title, p in (("Now", DEFAULTS), ("Found", best)):
        print(f"{title}:", ", ".join(f"{x} {y:.1f}%" for x, y in figures(recordings, p).items()))
    for name, value in asdict(best).items() - asdict(DEFAULTS).items():
        print(f"{name} = {value}, from {getattr(DEFAULTS, name)}")


if __name__ == "__main__":
    typer.run(main)
