"""Where the camera and the people stand."""

import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from cbof.model.synthetic.avatar import Avatar
from cbof.model.synthetic.gltf import Array
from cbof.model.synthetic.looks import Light, random_light, random_look
from cbof.model.synthetic.posture import matrix, random_posture, turn
from cbof.model.synthetic.renderer import Camera, Person
from cbof.runtime.geometry import rotation

LOWEST, HIGHEST = -25.0, 70.0  # the camera's elevation above a head, in degrees
_PORTRAIT_HEADS, _PORTRAIT_DROP = 3.2, 0.35  # its side, and its centre below the head's
_SCENE = (384, 288)
_SCENE_HEADS = (13.0, 52.0)  # pixels tall, in the middle of the picture
_ARMS_LENGTH = 1.8


class Shot(NamedTuple):
    people: list[Person]
    camera: Camera
    light: Light

    def elevation(self, person: Person) -> float:
        """The camera's above this head, in degrees."""
        down = self.camera.from_world[:, 1] @ person.centre / np.linalg.norm(person.centre)
        return math.degrees(math.asin(down))


def looking_down(elevation: float, roll: float = 0.0) -> Array:
    """From the world's axes to a camera's."""
    return matrix(rotation.multiply(turn(roll=roll), turn(pitch=-elevation)))


def portrait(avatar: Avatar, side: int, random: Random) -> Shot:
    """One head with its shoulders."""
    distance = math.exp(random.uniform(math.log(7), math.log(80)))
    from_world = looking_down(_elevation(random), random.gauss(0, 3))
    camera = Camera(side, side, side * distance / _PORTRAIT_HEADS, from_world)
    person = _anyone(avatar, camera, np.array([0, -_PORTRAIT_DROP, distance]), random)
    return Shot([person], camera, random_light(random))


def scene(avatars: Sequence[Avatar], random: Random) -> Shot:
    """Whole people, who may hide each other."""
    head = math.exp(random.uniform(*map(math.log, _SCENE_HEADS)))
    focal, (width, height) = random.uniform(500, 1200), _SCENE
    camera = Camera(width, height, focal, looking_down(_elevation(random), random.gauss(0, 3)))
    people: list[Person] = []
    for _ in range(random.randint(2, round(2 + 110 / head))):
        across, down = random.uniform(-0.5, 0.5) * width, random.uniform(-0.48, 0.3) * height
        depth = focal / head * math.exp(random.uniform(-0.2, 0.2) - 0.4 * down / height)
        centre = np.array([across / focal, down / focal, 1]) * depth
        if all(np.linalg.norm(centre - other.centre) > _ARMS_LENGTH for other in people):
            people.append(_anyone(random.choice(avatars), camera, centre, random))
    return Shot(people, camera, random_light(random))


def _anyone(avatar: Avatar, camera: Camera, centre: Array, random: Random) -> Person:
    facing = camera.from_world @ matrix(turn(random.uniform(-180, 180)))
    look, posture = random_look(avatar, random), random_posture(avatar, random)
    return Person(avatar, look, posture, facing, centre)


def _elevation(random: Random) -> float:
    kind = random.random()
    if kind < 0.45:  # most footage is taken from about head height
        return min(max(random.gauss(5, 10), LOWEST), HIGHEST)
    return random.uniform(LOWEST, HIGHEST) if kind < 0.75 else random.uniform(10, 55)
