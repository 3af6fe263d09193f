"""From a track to what the user is told of it."""

import math

from cbof.runtime.geometry import rotation, world
from cbof.runtime.geometry.camera import Lens
from cbof.runtime.geometry.head_shape import face_of
from cbof.runtime.geometry.rotation import AngleOrder, Quaternion
from cbof.runtime.inference.readings import NO_IDEA, probability
from cbof.runtime.results import Face
from cbof.runtime.tracking.tracks.track import Track

_TURNING = 40.0  # degrees a second by which someone may have turned since they were last read
_NECK = 20.0  # degrees by which a head is turned from its body, two times in three


def face_of_track(
    track: Track, smooth: bool, order: AngleOrder, lens: Lens | None, attitude: Quaternion | None
) -> Face:
    body, head, square = track.body, track.head, track.head_motion.square
    body_box = body_yaw = body_uncertainty = body_heading = None
    uncertainty = math.inf
    if body:
        (x, y, side), reading = body.motion.square, body.reading
        body_box, body_yaw = body.latest.box_at(x, y, side), math.degrees(body.yaw)
        turned = _TURNING * (track.seen_at - body.read_at)
        body_uncertainty = min(math.hypot(body.uncertainty, turned), NO_IDEA)
        if lens and attitude:
            body_heading = world.body_heading(attitude, lens, (x, y), body_yaw)
        pose = rotation.from_angles(body_yaw, -math.degrees(reading.elevation), 0.0, "aflw")
        uncertainty, variant = min(math.hypot(body_uncertainty, _NECK), NO_IDEA), reading.variant
    if head and track.rotation and track.rotation.uncertainty < 2 * uncertainty:
        pose, uncertainty, variant = head.rotation, head.uncertainty, head.variant
        if smooth:
            pose, uncertainty = track.rotation.pose, track.rotation.uncertainty
    face = face_of(square, head.rotation if head and head.by_face else pose)
    view, distance = lens.view(face, square, pose, order) if lens else (None, None)
    return Face(
        face.box,
        *rotation.to_angles(pose, order),
        pose,
        probability(track.existence),
        variant.resolution,
        square.box,
        uncertainty,
        variant.model,
        track.id,
        view,
        distance,
        world.heading(attitude, view.quaternion) if attitude and view else None,
        body_box,
        body_yaw,
        body_uncertainty,
        body_heading,
    )
