"""`--send`: one string names the protocol and the receiver. Angles are always yaw-first."""

import struct
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from cbof.runtime.errors import CbofError
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.camera import CameraView
from cbof.runtime.links.targets import Target
from cbof.runtime.links.transports import UdpLink
from cbof.runtime.results import Face, Result
from cbof.runtime.sinks import Sink
from cbof.runtime.sinks.records import json_line

if TYPE_CHECKING:
    from cbof.runtime.sinks.mavlink import Lockable

_FORMS = (
    "mavlink://HOST:PORT, mavlink:///dev/ttyTHS1?baud=57600, ros://, opentrack://HOST:PORT or "
    "udp://HOST:PORT"
)
_FACES_IN_A_DATAGRAM, _LARGEST_DATAGRAM = 150, 65_507

Rotated = TypeVar("Rotated", Face, CameraView)


def open_sender(address: str, tracker: "Lockable | None" = None, heads: bool = True) -> Sink:
    """Given the `tracker`, a ground station can choose its subject. Without `heads`, the results
    are a classifier's."""
    target = Target.parse(address, "send to", _FORMS)
    if target.scheme not in ("mavlink", "ros", "opentrack", "udp"):
        raise target.mistake
    if not heads and target.scheme != "udp":
        raise CbofError(f"{target.scheme}:// carries head poses only: send this model's to udp://")
    if target.scheme == "mavlink":
        from cbof.runtime.sinks.mavlink import MavlinkSender

        return MavlinkSender(target, tracker)
    if target.scheme == "ros":
        from cbof.runtime.sinks.ros import RosSender

        return RosSender(target)
    target.finish()
    link = UdpLink(*target.address())
    return OpentrackSender(link) if target.scheme == "opentrack" else JsonSender(link)


class _Sender:
    def __init__(self, link: UdpLink) -> None:
        self._link = link

    def close(self) -> None:
        self._link.close()


class OpentrackSender(_Sender):
    """Six doubles for the subject: a position of zero, then yaw, pitch and roll."""

    def write(self, result: Result) -> None:
        if subject := result.subject:
            angles = rotation.to_angles(subject.quaternion, "yaw-first")
            self._link.send(struct.pack("6d", 0, 0, 0, *angles))


class JsonSender(_Sender):
    """The frame's record, one to a datagram."""

    def write(self, result: Result) -> None:
        faces = [
            replace(_yaw_first(face), camera=face.camera and _yaw_first(face.camera))
            for face in result.faces[:_FACES_IN_A_DATAGRAM]
        ]
        record = replace(result, faces=faces).to_record()
        while len(line := json_line(record)) > _LARGEST_DATAGRAM and record.get("faces"):
            del record["faces"][-1]
        self._link.send(line)


def _yaw_first(pose: Rotated) -> Rotated:
    yaw, pitch, roll = rotation.to_angles(pose.quaternion, "yaw-first")
    return replace(pose, yaw=yaw, pitch=pitch, roll=roll)
