"""The drawn picture over RTP, to a real decoder."""

import socket
import threading
from io import BytesIO

import av
import numpy as np
import pytest

from cbof import CbofError, Result
from cbof.runtime.sinks.rtp import RtpStream
from support.media import demo_frames, write_video
from support.tools import start


def free_port():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1] // 2 * 2


def test_a_player_that_joins_late_sees_the_drawn_picture(tmp_path):
    clip, port = write_video(tmp_path / "clip.mp4", demo_frames()[:1] * 900), free_port()
    with start("run", clip, "--video", f"RTP://127.0.0.1:{port}") as process:
        for _ in range(10):
            assert process.stdout.readline()
        threading.Thread(target=process.stdout.read, daemon=True).start()
        session = f"c=IN IP4 127.0.0.1\nm=video {port} RTP/AVP 96\na=rtpmap:96 H264/90000\n"
        options = {"protocol_whitelist": "udp,rtp", "analyzeduration": "500000"}
        try:
            with av.open(BytesIO(session.encode()), "r", "sdp", options, timeout=30) as player:
                picture = next(player.decode(video=0)).to_ndarray(format="bgr24")
        finally:
            process.terminate()
    difference = np.abs(picture.astype(int) - demo_frames()[0]).max(2)
    assert np.median(difference) < 10 and (difference > 80).sum() > 500


def test_packets_are_whole_and_small_and_a_stuck_encoder_holds_nothing_up(monkeypatch):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(30)
        url = f"rtp://127.0.0.1:{receiver.getsockname()[1]}?size=320"
        stream, result = RtpStream(url, 30, live=True), Result(0, 0, 1, None, [], demo_frames()[0])
        stream.write(result)
        stream.close()
        packets = [receiver.recv(65535) for _ in range(4)]
        assert all(x[0] == 0x80 and x[1] & 0x7F == 96 and len(x) <= 1200 for x in packets)
        release = threading.Event()
        monkeypatch.setattr(RtpStream, "_encode", lambda self, image: release.wait())
        stream = RtpStream(url, 30, live=True)
        for _ in range(50):
            stream.write(result)
        release.set()
        stream.close()


@pytest.mark.parametrize("url", ["rtsp://127.0.0.1:5", "rtp://:5", "rtp://127.0.0.1:5?speed=2"])
def test_other_addresses_are_refused(url):
    with pytest.raises(CbofError, match="rtp://HOST:PORT"):
        RtpStream(url, 30, live=True)
