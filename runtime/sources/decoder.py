"""Files and network streams, through PyAV."""

from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from urllib.parse import urlsplit

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from cbof.runtime.errors import CbofError
from cbof.runtime.images import Image, check_size
from cbof.runtime.sources.capture import OPEN_SECONDS, READ_SECONDS, Address, Capture, usual_fps

_TEXT_AS_VIDEO = ("ansi", "bintext", "xbin")  # FFmpeg will film a text file
_UNSTATED_SECONDS = 0.2  # by which a whole file may end before it says
_H264_OVER_RTP = "c=IN IP4 {}\nm=video {} RTP/AVP 96\na=rtpmap:96 H264/90000\n"


class Decoder(Capture):
    """Frames come as a player shows them: upright, with square pixels, each at its own size."""

    def __init__(self, address: Address) -> None:
        self._name = address.name
        try:
            self._container = _open(address)
        except av.FFmpegError:
            raise address.refusal() from None  # its message holds the URL, password and all
        streams = self._container.streams.video
        if not (streams and streams[0].codec_context):
            self.release()
            raise address.refusal()
        self._stream, codec = streams[0], streams[0].codec_context
        if codec.name in _TEXT_AS_VIDEO:
            raise CbofError(f"source {address.name} is text, not a video or photo")
        check_size(codec.width, codec.height, f"source {address.name}")
        # Each further decoding thread holds a frame back, and competes with the pose loop.
        codec.thread_count = 1
        self.fps = usual_fps(float(self._stream.average_rate or self._stream.guessed_rate or 0))
        self._seconds = (self._container.duration or 0) / av.time_base
        self.length = self._stream.frames or round(self._seconds * self.fps) or None
        self._reformatter, self._frames = VideoReformatter(), self._decoded()
        self._stated_aspect = self._stream.sample_aspect_ratio
        self._first_aspect = codec.sample_aspect_ratio

    def read(self) -> Image | None:
        if (frame := next(self._frames, None)) is None:
            return None
        # The container has the last word, until the pictures themselves say something new.
        own = self._stream.codec_context.sample_aspect_ratio
        aspect = (self._stated_aspect if own == self._first_aspect else own) or 1
        width, self.stamp = max(round(frame.width * aspect), 1), frame.time or 0.0
        check_size(width, frame.height, f"source {self._name}")
        image = self._reformatter.reformat(frame, width, format="bgr24", threads=1).to_ndarray()
        return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)))

    def release(self) -> None:
        self._container.close()

    def _decoded(self) -> Iterator[av.VideoFrame]:
        end, broken = 0.0, False
        with suppress(av.FFmpegError):  # a lost connection, or a time-out
            for packet in self._container.demux():
                if packet.size:
                    broken = packet.is_corrupt
                    ticks = (packet.pts or packet.dts or 0) + (packet.duration or 0)
                    end = max(end, float(ticks * (packet.time_base or 0)))
                if packet.stream.index == self._stream.index:
                    try:
                        yield from self._stream.decode(packet)
                    except av.FFmpegError:
                        self.skipped += 1
        if self._container.format.name == "avi":  # whose duration FFmpeg guesses once it is cut
            self.cut_off = broken or end * self.fps + 1.5 < self._stream.frames
        else:
            self.cut_off = broken or end + _UNSTATED_SECONDS + 1 / self.fps < self._seconds


def _open(address: Address) -> InputContainer:
    target = str(address.target)
    if address.is_local:
        return av.open(target, metadata_errors="replace")
    limits = OPEN_SECONDS, READ_SECONDS
    try:
        options = {"rtsp_flags": "prefer_tcp"}
        return av.open(target, container_options=options, timeout=limits, metadata_errors="replace")
    except av.InvalidDataError:
        if (url := urlsplit(target)).scheme != "rtp":
            raise
    # Bare RTP names its payload only if that is MPEG-TS. What drones send is H.264.
    session = BytesIO(_H264_OVER_RTP.format(url.hostname or "0.0.0.0", url.port).encode())
    options = {"protocol_whitelist": "udp,rtp"}
    return av.open(session, "r", "sdp", container_options=options, timeout=limits)
