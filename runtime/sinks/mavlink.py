"""Reports to a vehicle. It never commands one."""

import math
import threading
import time

from pymavlink.dialects.v20 import common

from cbof.runtime.geometry import rotation
from cbof.runtime.links.transports import Link
from cbof.runtime.results import Result

VECTOR_NAME = b"HEAD_YPR"


class MavlinkSender:
    """The main subject's angles as DEBUG_VECT and its box as CAMERA_TRACKING_IMAGE_STATUS."""

    def __init__(self, link: Link, system: int) -> None:
        self._link, self._started = link, time.monotonic()
        self._mavlink = common.MAVLink(None, system, common.MAV_COMP_ID_ONBOARD_COMPUTER)
        self._turn, self._closed = threading.Lock(), threading.Event()
        # Its own thread, so that the vehicle hears from us while the camera is down.
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()

    def write(self, result: Result) -> None:
        status, box, angles = common.CAMERA_TRACKING_STATUS_FLAGS_IDLE, [math.nan] * 4, []
        if result.faces:
            face, (height, width) = result.faces[0], result.image.shape[:2]
            status = common.CAMERA_TRACKING_STATUS_FLAGS_ACTIVE
            box = [
                min(max(x / side, 0), 1)
                for x, side in zip(face.box, (width, height) * 2, strict=True)
            ]
            microseconds = round((time.monotonic() - self._started) * 1e6)
            yaw_first = rotation.to_angles(face.quaternion, "yaw-first")
            angles = [self._mavlink.debug_vect_encode(VECTOR_NAME, microseconds, *yaw_first)]
        tracking = self._mavlink.camera_tracking_image_status_encode(
            status,
            common.CAMERA_TRACKING_MODE_RECTANGLE,
            common.CAMERA_TRACKING_TARGET_DATA_IN_STATUS,
            *[math.nan] * 3,  # the point and radius of the other tracking mode
            *box,
        )
        self._send(*angles, tracking)

    def _beat(self) -> None:
        while not self._closed.is_set():
            kind, autopilot = common.MAV_TYPE_ONBOARD_CONTROLLER, common.MAV_AUTOPILOT_INVALID
            self._send(
                self._mavlink.heartbeat_encode(kind, autopilot, 0, 0, common.MAV_STATE_ACTIVE)
            )
            self._closed.wait(1.0)

    def _send(self, *messages: common.MAVLink_message) -> None:
        with self._turn:
            packet = b""
            for message in messages:
                packet += message.pack(self._mavlink)
                self._mavlink.seq = (self._mavlink.seq + 1) % 256
            self._link.send(packet)

    def close(self) -> None:
        self._closed.set()
        self._heart.join()
        self._link.close()
