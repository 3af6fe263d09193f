"""How a person stands, walks and turns their head."""

import math
from random import Random

import numpy as np

from cbof.model.synthetic.avatar import BONES, PARENTS, Avatar
from cbof.model.synthetic.gltf import Array
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.rotation import Quaternion, Vector

Posture = dict[str, Quaternion]  # a bone's turn from rest, within its parent's

_SIDES = {"Left": 1, "Right": -1}  # someone who faces the camera has their left at +x


def turn(yaw: float = 0.0, pitch: float = 0.0, roll: float = 0.0) -> Quaternion:
    return rotation.from_angles(yaw, pitch, roll, "yaw-first")


def matrix(pose: Quaternion) -> Array:
    return np.array(rotation.to_matrix(pose))


def walking(avatar: Avatar, phase: float, stride: float, head: Vector) -> Posture:
    """`phase` is in radians, `stride` the legs' swing in degrees, and `head` its three angles."""
    half = turn(*(angle / 2 for angle in head))
    posture = {"Neck": half, "Head": rotation.multiply(rotation.inverse(half), turn(*head))}
    for side, sign in _SIDES.items():
        swing, lift = sign * math.sin(phase), max(sign * math.cos(phase), 0)
        posture[side + "UpLeg"] = turn(pitch=stride * (swing + 0.3 * lift))
        posture[side + "Leg"] = turn(pitch=-stride * (0.2 + 1.5 * lift))
        posture |= _arm(avatar, side, 77, -0.8 * stride * swing, 0.6 * stride + 8, 8)
    return posture


def random_posture(avatar: Avatar, random: Random) -> Posture:
    spread = random.choice((8, 18, 38))
    head = (
        min(max(random.gauss(0, spread), -80), 80),
        min(max(random.gauss(-5, random.choice((7, 18))), -50), 40),
        random.gauss(0, random.choice((3, 9))),
    )
    posture = walking(avatar, random.uniform(0, math.tau), random.uniform(0, 40), head)
    athletic = random.random() < 0.15
    lean = 14 if athletic else 3.5
    for bone in ("Hips", "Spine", "Spine2"):
        pitch = random.gauss(-0.6 * lean, lean)
        posture[bone] = turn(random.gauss(0, lean), pitch, random.gauss(0, 0.6 * lean))
    if athletic:  # people who lean still look ahead
        posture["Neck"] = rotation.multiply(turn(pitch=random.uniform(0, 25)), posture["Neck"])
    for side in _SIDES:
        kind = random.random()
        if kind < (0.4 if athletic else 0.06):
            raised = random.uniform(-75, 60), random.uniform(-20, 70), random.uniform(0, 130)
            posture |= _arm(avatar, side, *raised, random.uniform(-15, 5))
        elif kind < 0.4:
            bent = random.uniform(60, 82), random.uniform(-25, 55), random.uniform(20, 140)
            posture |= _arm(avatar, side, *bent, random.uniform(-3, 14))
    return posture


def _arm(
    avatar: Avatar, side: str, lowered: float, forward: float, elbow: float, slump: float
) -> Posture:
    """Degrees; `lowered` is from the level, whether the avatar rests in a T or an A."""
    sign = _SIDES[side]
    across, down, _ = avatar.joints[BONES[side + "ForeArm"]] - avatar.joints[BONES[side + "Arm"]]
    resting = math.degrees(math.atan2(down, abs(across)))
    arm = rotation.multiply(turn(pitch=forward), turn(roll=sign * (lowered - resting - slump)))
    hinge = matrix(turn(roll=sign * resting)) @ (0, sign * elbow, 0)
    return {
        side + "Shoulder": turn(roll=sign * slump),
        side + "Arm": arm,
        side + "ForeArm": rotation.from_vector(*hinge),
    }


def bone_matrices(avatar: Avatar, posture: Posture) -> Array:
    """For each bone, the 4 x 4 that takes it from rest to this posture."""
    matrices = np.tile(np.eye(4), (len(BONES), 1, 1))
    for index, (name, parent) in enumerate(PARENTS.items()):
        if name in posture:
            pivot, turned = avatar.joints[index], matrix(posture[name])
            matrices[index, :3, :3], matrices[index, :3, 3] = turned, pivot - turned @ pivot
        if parent:
            matrices[index] = matrices[BONES[parent]] @ matrices[index]
    return matrices
