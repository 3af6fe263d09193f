"""The camera's attitude from MAVLink, matched to each frame's time."""

import logging
import math
import re
from bisect import bisect
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter

from pymavlink.dialects.v20 import common

from cbof.runtime.errors import CbofError
from cbof.runtime.geometry import rotation, world
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.links.mavlink import Message, connect
from cbof.runtime.links.targets import Target
from cbof.runtime.sources.frame import Frame, Source

_log = logging.getLogger("cbof")

_FORMS = "mavlink://HOST:PORT, mavlink://0.0.0.0:PORT to listen, or mavlink:///dev/ttyTHS1"
_STALE_SECONDS = 0.5
_CARRIED_ON, _SHORTEST_TURN = 0.25, 0.08  # seconds for which a turn is, and over which it is seen
_LONGEST_DELAY = 0.25  # seconds by which a message is believed to be older than its arrival
_KEPT = 1024
_PATIENCE = 3.0  # seconds without an attitude, before saying so


class Timeline:
    """Rotations on our own clock. One thread adds, and another reads."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, Quaternion]] = deque(maxlen=_KEPT)
        self._offsets: deque[float] = deque(maxlen=64)
        self._sent_at = -math.inf

    def __bool__(self) -> bool:
        return bool(self._samples)

    def add(self, sent_at: float, arrived_at: float, pose: Quaternion) -> None:
        """Links deliver in bursts. The message that was least delayed relates the two clocks."""
        if sent_at <= self._sent_at:  # it has restarted
            self._offsets.clear()
        self._sent_at = sent_at
        self._offsets.append(arrived_at - sent_at)
        time = max(sent_at + min(self._offsets), arrived_at - _LONGEST_DELAY)
        while self._samples and self._samples[-1][0] >= time:
            self._samples.pop()
        self._samples.append((time, pose))

    def at(self, time: float) -> Quaternion | None:
        samples = tuple(self._samples)
        after = bisect(samples, time, key=lambda sample: sample[0])
        near = [
            x for x in samples[max(after - 1, 0) : after + 1] if abs(x[0] - time) <= _STALE_SECONDS
        ]
        if not near:
            return None
        if after == len(samples):
            last = near[0][0]
            before = bisect(samples, last - _SHORTEST_TURN, key=lambda sample: sample[0]) - 1
            if before >= 0 and last - samples[before][0] <= _STALE_SECONDS:
                near, time = [samples[before], near[0]], min(time, last + _CARRIED_ON)
        (start, first), (end, second) = near[0], near[-1]
        return rotation.between(first, second, (time - start) / (end - start or 1))


class AttitudeFeed:
    """A gimbal's, once one has been heard, unless a `mount` says that the camera is fixed."""

    def __init__(self, address: str) -> None:
        target = Target.parse(address, "read the attitude from", _FORMS)
        if target.scheme != "mavlink":
            raise target.mistake
        self._mount = _mount(target.options.pop("mount", None))
        self.delay = target.number("delay", 0, 0, 2000) / 1000
        self._vehicle, self._gimbal = Timeline(), Timeline()
        self._gimbal_name: tuple[int, int] | None = None
        self._gimbal_is_to_north = False
        self._connection = connect(target)
        self._connection.join(self._take)

    def at(self, time: float) -> Quaternion | None:
        """On `perf_counter`'s clock. None where what is known is stale."""
        vehicle = self._vehicle.at(time)
        if self._mount or not self._gimbal:
            return vehicle and rotation.multiply(vehicle, self._mount or rotation.IDENTITY)
        gimbal = self._gimbal.at(time)
        if self._gimbal_is_to_north or not gimbal:
            return gimbal
        # Its roll and pitch are to the horizon already, so only the vehicle's heading is added.
        facing = vehicle and world.from_attitude((0, 0, world.heading(vehicle)))
        return facing and rotation.multiply(facing, gimbal)

    def close(self) -> None:
        self._connection.leave(self._take)

    def _take(self, message: Message) -> None:
        if message.get_srcSystem() != self._connection.system:
            return
        kind, now = message.get_type(), perf_counter()
        if kind == "ATTITUDE" and message.get_srcComponent() == common.MAV_COMP_ID_AUTOPILOT1:
            angles = [math.degrees(x) for x in (message.roll, message.pitch, message.yaw)]
            if all(abs(angle) <= 361 for angle in angles):
                self._vehicle.add(message.time_boot_ms / 1000, now, world.from_attitude(angles))
        elif kind == "GIMBAL_DEVICE_ATTITUDE_STATUS":
            self._take_gimbal(message, now)

    def _take_gimbal(self, message: Message, now: float) -> None:
        name = message.get_srcComponent(), getattr(message, "gimbal_device_id", 0)
        to_vehicle = bool(message.flags & common.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME)
        to_north = bool(message.flags & common.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME)
        sound = abs(math.hypot(*message.q) - 1) < 0.05 and not (to_vehicle and to_north)
        if not sound or self._gimbal_name not in (None, name):
            return
        pose = world.from_ned(*message.q)
        if not (to_vehicle or to_north):  # as gimbals said it before those two flags
            to_north = bool(message.flags & common.GIMBAL_DEVICE_FLAGS_YAW_LOCK)
        elif to_vehicle and not self._vehicle and 0 < abs(message.delta_yaw) < 7:
            facing = world.from_attitude((0, 0, math.degrees(message.delta_yaw)))
            pose, to_north = rotation.multiply(facing, pose), True
        timeline = self._gimbal if to_north == self._gimbal_is_to_north else Timeline()
        timeline.add(message.time_boot_ms / 1000, now, pose)
        self._gimbal, self._gimbal_name, self._gimbal_is_to_north = timeline, name, to_north


class WithAttitude(Source):
    def __init__(self, frames: Source, feed: AttitudeFeed) -> None:
        self._frames, self._feed = frames, feed
        self.live, self.fps, self.length = frames.live, frames.fps, frames.length
        self.files = frames.files
        if not frames.live:
            _log.warning(
                "This is a recording: its headings take the vehicle's attitude as it is now"
            )

    def __iter__(self) -> Iterator[Frame]:
        known_at, told = perf_counter(), False
        for frame in self._frames:
            now = frame.decoded_at or perf_counter()
            if attitude := self._feed.at(now - self._feed.delay):
                known_at, told = now, False
            elif now - known_at > _PATIENCE and not told:
                told = True
                _log.warning("No attitude is arriving, so there are no headings")
            yield replace(frame, attitude=attitude)

    def close(self) -> None:
        self._feed.close()
        self._frames.close()


def _mount(text: str | None) -> Quaternion | None:
    if text is None:
        return None
    try:
        return world.from_attitude([float(x) for x in re.split(r"[,\s]+", text.strip())])
    except ValueError as error:
        raise CbofError(
            f"mount is the camera's roll, pitch and yaw on the vehicle, as in 0,-30,0, not {text!r}"
        ) from error
