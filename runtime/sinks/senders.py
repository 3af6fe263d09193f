"""`--send`: one string names the protocol and the receiver. Angles are always yaw-first."""

import struct
from dataclasses import replace
from typing import TypeVar
from urllib.parse import parse_qsl, urlsplit

from cbof.runtime.errors import CbofError
from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.camera import CameraView
from cbof.runtime.links.transports import Link, SerialLink, UdpLink
from cbof.runtime.results import Face, Result
from cbof.runtime.sinks import Sink
from cbof.runtime.sinks.records import json_line

_PORTS = {"mavlink": 14550, "opentrack": 4242, "udp": None}
_FORMS = "mavlink://HOST:PORT, mavlink:///dev/ttyTHS1?baud=57600, opentrack://HOST:PORT or udp://HOST:PORT"
_FACES_IN_A_DATAGRAM, _LARGEST_DATAGRAM = 150, 65_507

Rotated = TypeVar("Rotated", Face, CameraView)


def open_sender(target: str, heads: bool = True) -> Sink:
    mistake = CbofError(f"cannot send to {target!r}: write {_FORMS}")
    try:
        parts = urlsplit(target.strip())
        options = {name.lower(): int(value) for name, value in parse_qsl(parts.query, True)}
        usual = _PORTS[parts.scheme]
        port = usual if parts.port is None else parts.port
    except (KeyError, ValueError) as error:
        raise mistake from error
    if not heads and parts.scheme != "udp":
        raise CbofError(f"{parts.scheme}:// carries head poses only: send this model's to udp://")
    mavlink = parts.scheme == "mavlink"
    serial = mavlink and not parts.netloc and bool(parts.path)
    baud = options.pop("baud", 57600) if serial else 1
    system = options.pop("system", 1) if mavlink else 1
    if options or not 0 < system < 256 or baud < 1:
        raise mistake
    link: Link
    if serial:
        link = SerialLink(parts.path, baud)
    elif parts.hostname and port and parts.path in ("", "/"):
        link = UdpLink(parts.hostname, port)
    else:
        raise mistake
    if mavlink:
        from cbof.runtime.sinks.mavlink import MavlinkSender

        return MavlinkSender(link, system)
    return OpentrackSender(link) if parts.scheme == "opentrack" else JsonSender(link)


class _Sender:
    def __init__(self, link: Link) -> None:
        self._link = link

    def close(self) -> None:
        self._link.close()


class OpentrackSender(_Sender):
    """Six doubles for the main subject: a position of zero, then yaw, pitch and roll."""

    def write(self, result: Result) -> None:
        if result.faces:
            angles = rotation.to_angles(result.faces[0].quaternion, "yaw-first")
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
