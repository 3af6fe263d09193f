"""Render the clip that `cbof demo` plays. It needs the `synth` extra and ffmpeg."""

import json
import math
import subprocess
from collections.abc import Iterator
from pathlib import Path
from random import Random

import cv2
import numpy as np
import typer

from cbof.model.synthetic import backdrops
from cbof.model.synthetic.avatar import Avatar
from cbof.model.synthetic.looks import Light, random_look
from cbof.model.synthetic.posture import matrix, turn, walking
from cbof.model.synthetic.renderer import Camera, Person, Renderer
from cbof.model.synthetic.shots import looking_down
from cbof.runtime.files import atomic_path, write_atomically
from cbof.runtime.geometry import rotation
from cbof.runtime.images import Image

_SIZE, _FPS, _FRAMES = (640, 360), 30, 300
_FOCAL = 560.0
_NEAREST, _FURTHEST = 62.0, 14.0  # the head's pixels
_SPEED = 9.0  # head heights a second
_SUN = Light((0.45, -0.75, -0.48), (1.0, 1.1, 1.2), (0.7, 0.65, 0.6), (0.3, 0.36, 0.32))


def orbit(avatar: Avatar, seed: int) -> Iterator[tuple[Image, float]]:
    """Each frame, and the head's true yaw."""
    renderer, look, ground = Renderer(), random_look(avatar, Random(seed)), _running_track()
    for index in range(_FRAMES):
        done, time = index / (_FRAMES - 1), index / _FPS
        eased = done * done * (3 - 2 * done)
        around = matrix(turn(-20 + 470 * done))
        from_world = looking_down(10 + 28 * eased, 2.5 * math.sin(1.7 * time)) @ around
        camera = Camera(*_SIZE, _FOCAL, from_world)
        distance = _FOCAL / (_NEAREST * (_FURTHEST / _NEAREST) ** eased)
        centre = (
            np.array([0.1 * math.sin(0.9 * time), -0.15 + 0.01 * math.sin(5 * time), 1]) * distance
        )
        posture = walking(avatar, 8.5 * time, 34, (22 * math.sin(1.3 * time), 0, 0))
        person = Person(avatar, look, posture, from_world, centre)
        x, y, z = -from_world.T @ centre
        place = x + 20.5, avatar.ground - y, z - _SPEED * time
        behind = backdrops.landscape(ground, 0.08, camera, place)
        frame = backdrops.in_front_of(renderer.draw([person], camera, _SUN), behind)
        yield frame, rotation.to_angles(person.rotation, "yaw-first")[0]


def _running_track() -> Image:
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(1, 0.3, (1024, 1024)), (0, 0), 2.5)
    tile = np.full((1024, 1024, 3), (70.0, 130, 85))
    tile[:, 90:420] = 75, 90, 170
    for lane in range(90, 421, 66):
        tile[:, lane - 2 : lane + 3] = 225
    return np.asarray(np.clip(tile * grain[..., None], 0, 255), np.uint8)


def main(avatar: Path, out: Path, credit: str, seed: int = 0) -> None:
    frames, yaws = zip(*orbit(Avatar.load(avatar), seed), strict=True)
    source = ["-f", "rawvideo", "-pix_fmt", "bgr24", "-s", "{}x{}".format(*_SIZE), "-r", str(_FPS)]
    codec = ["-pix_fmt", "yuv420p", "-crf", "29", "-preset", "slow", "-bitexact"]
    with atomic_path(out) as draft:
        command = ["ffmpeg", "-v", "error", *source, "-i", "-", *codec, str(draft)]
        subprocess.run(command, input=np.stack(frames).tobytes(), check=True)
    made_by = f"python -m cbof.benchmarks.demo_clip {avatar.name} {out.name} CREDIT --seed {seed}"
    about = {"credit": credit, "command": made_by, "yaws": [round(yaw, 1) for yaw in yaws]}
    write_atomically(out.with_suffix(".json"), json.dumps(about).encode() + b"\n")


if __name__ == "__main__":
    typer.run(main)
