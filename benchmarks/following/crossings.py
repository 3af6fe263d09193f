"""Rendered people who cross, seen by a tilted, rolled and swaying camera with a wide lens.

The first turns right round, crosses the others, stays behind a wall for 5 s, and comes back.
"""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from cbof.model.synthetic import backdrops
from cbof.model.synthetic.avatar import Avatar, person_of
from cbof.model.synthetic.gltf import Array
from cbof.model.synthetic.looks import random_light, random_look
from cbof.model.synthetic.posture import matrix, turn, walking
from cbof.model.synthetic.renderer import Camera, Person, Renderer
from cbof.model.synthetic.sets import splits
from cbof.runtime.files import write_atomically
from cbof.runtime.geometry.head_shape import HEAD_METRES
from cbof.runtime.images import Image
from cbof.runtime.paths import files_under

FPS, FOV, _SIZE, _SECONDS, _PEOPLE = 15, 80, (768, 432), 17, 4
_FOCAL = _SIZE[0] / 2 / math.tan(math.radians(FOV / 2))
# Lengths are in heads. The first person's path, as seconds and the way across.
_FIRST = ((0, -9), (2.5, -9), (6.2, 12.5), (11.6, 12.5), (15, -7), (_SECONDS, -8))
_SPIN = 0.5, 2.5  # seconds
_LANES, _STAGE, _WALL_FROM, _SPEED = (0, -2.4, 2.4, 4.8), 12.0, 10.0, 6.0


class Truth(NamedTuple):
    """One person in one frame."""

    x: float
    y: float
    side: float
    shown: float  # share of the head
    heading: float
    distance: float  # metres, were the head of the usual size


class Clip(NamedTuple):
    frames: list[Path]
    attitudes: list[list[float]]
    people: list[list[Truth]]  # for each frame; the subject first


def rendered(avatars: Path, split: str, seed: int, cache: Path) -> Clip:
    folder = cache / f"{split}-{seed}"
    if not (labels := folder / "truth.json").exists():
        files = [x for x in files_under(avatars) if x.suffix.lower() in (".glb", ".gltf")]
        cast = sorted(x for x, its_split in splits(files).items() if its_split == split)
        random = Random(f"{split}/{seed}")
        by_person = {person_of(x): x for x in random.sample(cast, len(cast))}
        chosen = (list(by_person.values()) * _PEOPLE)[:_PEOPLE]
        facts = []
        for index, (frame, *about) in enumerate(film(list(map(Avatar.load, chosen)), random)):
            write_atomically(folder / f"{index:03d}.jpg", cv2.imencode(".jpg", frame)[1].tobytes())
            facts.append(about)
        write_atomically(labels, json.dumps(facts).encode())
    attitudes, people = zip(*json.loads(labels.read_bytes()), strict=True)
    truths = [[Truth(*x) for x in frame] for frame in people]
    return Clip(sorted(folder.glob("*.jpg")), list(attitudes), truths)


def film(cast: list[Avatar], random: Random) -> Iterator[tuple[Image, list[float], list[Truth]]]:
    """Each frame, the camera's roll, pitch and yaw, and where everyone is."""
    renderer, light, ground = Renderer(), random_light(random), backdrops.random_ground(random)
    looks, paths = (
        [random_look(x, random) for x in cast],
        [_FIRST, *(_path(random) for _ in cast[1:])],
    )
    tilt, roll, north = random.uniform(6, 35), random.uniform(-12, 12), random.uniform(0, 360)
    to_world, away = matrix(turn(north)), random.uniform(17, 22)
    eye = to_world @ (0, -away * math.sin(math.radians(tilt)), -away * math.cos(math.radians(tilt)))
    wall, facings = backdrops.random_ground(random), [90.0] * len(cast)
    for index in range(_SECONDS * FPS):
        time = index / FPS
        attitude = [roll + 2 * math.sin(time), -tilt - 6, north + 3 * math.sin(1.3 * time)]
        camera, people = Camera(*_SIZE, _FOCAL, from_ned_angles(*attitude).T), []
        for who, (avatar, look, path) in enumerate(zip(cast, looks, paths, strict=True)):
            across, soon = np.interp([time, time + 0.1], *np.array(path).T)
            if abs(soon - across) > 0.1:
                facings[who] += 0.35 * (math.copysign(90, across - soon) - facings[who])
            spin = 0 if who else float(np.interp(time, _SPIN, (0, 360)))
            glance = 25 * math.sin(0.9 * time + 2 * who), 0, 0
            posture = walking(avatar, 7 * time + who, min(45 * abs(soon - across), 28), glance)
            axes = camera.from_world @ to_world @ matrix(turn(facings[who] + spin))
            place = to_world @ (across, 0.25 * (who % 3 - 1), _LANES[who % len(_LANES)])
            people.append(Person(avatar, look, posture, axes, camera.from_world @ (place - eye)))
        behind = backdrops.landscape(ground, 0.08, camera, (eye[0], 7 - eye[1], eye[2]))
        frame = backdrops.in_front_of(renderer.draw(people, camera, light), behind)
        hidden = _wall_mask(camera, to_world, eye)
        frame[hidden] = cv2.resize(wall, _SIZE)[hidden]
        truths = [_truth(x, camera, renderer.visible_share(x, camera), hidden) for x in people]
        yield frame, attitude, truths


def from_ned_angles(roll: float, pitch: float, yaw: float) -> Array:
    """From a camera's axes to east, down and north, by an autopilot's own three matrices."""
    (cr, cp, cy), (sr, sp, sy) = (f(np.radians([roll, pitch, yaw])) for f in (np.cos, np.sin))
    body_to_ned = (
        np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
        @ np.array([[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]])
        @ np.array([[1, 0, 0], [0, cr, -sr], [0, sr, cr]])
    )
    return np.asarray(body_to_ned[[1, 2, 0]][:, [1, 2, 0]])


def _path(random: Random) -> tuple[tuple[float, float], ...]:
    """To and fro, with pauses, in the open and behind the wall."""
    stops = [(0.0, random.uniform(-2, 8))]
    while stops[-1][0] < _SECONDS:
        time, place = stops[-1]
        goal = random.uniform(2, _STAGE) * (-1 if place > 0 else 1)
        time += abs(goal - place) / (_SPEED * random.uniform(0.7, 1.3))
        stops += [(time, goal), (time + random.uniform(0.1, 1), goal)]
    return tuple(stops)


def _wall_mask(camera: Camera, to_world: Array, eye: Array) -> Array:
    """It hides the first person's path from `_WALL_FROM` on, and whoever else is in line."""
    corners = [
        (_WALL_FROM, -4, 0),
        (_WALL_FROM + 9, -4, 0),
        (_WALL_FROM + 9, 8, 0),
        (_WALL_FROM, 8, 0),
    ]
    points = [camera.project(camera.from_world @ (to_world @ x - eye)) for x in corners]
    mask = np.zeros(_SIZE[::-1], np.uint8)
    cv2.fillConvexPoly(mask, np.rint(points).astype(np.int32), 1)
    return mask.astype(bool)


def _truth(person: Person, camera: Camera, shown: float, hidden: Array) -> Truth:
    head = person.head(camera)
    x0, y0, x1, y1 = (max(round(corner), 0) for corner in head.box)
    open_share = (~hidden[y0:y1, x0:x1]).sum() / head.side**2
    east, _, north = camera.from_world.T @ -person.head_axes[:, 2]
    distance = HEAD_METRES * float(np.linalg.norm(person.centre))
    return Truth(
        *head, shown * min(open_share, 1), math.degrees(math.atan2(east, north)) % 360, distance
    )
