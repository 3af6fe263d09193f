"""Photos, folders and videos, as people really have them."""

import os
import shutil

import cv2
import numpy as np
import PIL.Image
import pytest

from cbof import CbofError
from cbof.benchmarks.support.scenes import scene
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.sources import open_source
from support.media import ffmpeg
from support.tools import assert_refused, cbof, records

PHOTO = scene([Square(130, 110, 90)], (320, 240), roll=15)


def pose(result):
    (face,) = result.faces
    return np.array([face.yaw, face.pitch, face.roll, *face.box])


def save_turned(path, orientation, turn):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    PIL.Image.fromarray(np.ascontiguousarray(turn(PHOTO)[:, :, ::-1])).save(
        path, exif=exif, quality=98
    )


SAVERS = {
    "grey.png": lambda path: cv2.imwrite(str(path), cv2.cvtColor(PHOTO, cv2.COLOR_BGR2GRAY)),
    "alpha.png": lambda path: cv2.imwrite(str(path), cv2.cvtColor(PHOTO, cv2.COLOR_BGR2BGRA)),
    "deep.png": lambda path: cv2.imwrite(str(path), PHOTO * np.uint16(257)),
    "deep.tiff": lambda path: cv2.imwrite(str(path), PHOTO * np.uint16(257)),
    "sideways.JPG": lambda path: save_turned(path, 6, np.rot90),
    "upside-down.jpeg": lambda path: save_turned(path, 3, lambda image: np.rot90(image, 2)),
    "mirrored.jpg": lambda path: save_turned(path, 2, np.fliplr),
    "顔 фото 100%d.PNG": lambda path: path.write_bytes(cv2.imencode(".png", PHOTO)[1]),
}


@pytest.mark.parametrize("name", SAVERS)
def test_photos_give_the_same_answer(tracker, tmp_path, name):
    SAVERS[name](tmp_path / name)
    (result,) = tracker.stream(str(tmp_path / name))
    np.testing.assert_allclose(pose(result), pose(tracker.photo(PHOTO)), atol=1)
    assert result.file == name


def test_a_grey_level_of_noise_hardly_moves_a_photos_answer(tracker):
    noises = np.random.default_rng(0).integers(-1, 2, (40, *PHOTO.shape))
    answers = [pose(tracker.photo((PHOTO + x).clip(0, 255).astype(np.uint8))) for x in noises]
    assert np.std(answers, axis=0).max() < 0.35


def test_a_folder_is_read_in_name_order_and_its_photos_stand_alone(tracker, tmp_path):
    for name, x in (("b.png", 80), ("a.PNG", 240), ("c.png", None)):
        (tmp_path / name).write_bytes(
            cv2.imencode(".png", scene([Square(x, 110, 70)] if x else [], (320, 240)))[1]
        )
    for stray in ("Thumbs.db", ".DS_Store", "._a.png", "notes.txt"):
        (tmp_path / stray).write_text("stray")
    (tmp_path / "old.jpg").mkdir()
    found = records(cbof("run", tmp_path, "--budget", "0.01ms", check=True).stdout)
    assert [(record["frame"], record["file"]) for record in found] == list(
        enumerate(["a.PNG", "b.png", "c.png"])
    )
    assert [[face["id"] for face in record["faces"]] for record in found] == [[1], [1], []]
    assert found[0]["faces"][0]["box"][0] > 160 > found[1]["faces"][0]["box"][2]


def test_a_bad_photo_in_a_folder_is_named_and_the_rest_are_done(tmp_path):
    content = cv2.imencode(".jpg", PHOTO)[1].tobytes()
    (tmp_path / "a.jpg").write_bytes(content[: len(content) // 2])
    (tmp_path / "b.jpg").write_bytes(content)
    done = cbof("run", tmp_path)
    assert done.returncode == 1
    assert "a.jpg is damaged" in done.stderr.splitlines()[-1]
    assert [record["file"] for record in records(done.stdout)] == ["b.jpg"]


X264 = "-c:v", "libx264", "-crf", "12", "-preset", "ultrafast"
VIDEOS = {
    "ten bits.mp4": ([*X264, "-pix_fmt", "yuv420p10le"], 1),
    "odd.mkv": ([*X264, "-vf", "format=yuv444p,crop=399:239:0:0"], 1),
    "dim.mp4": ([*X264, "-vf", "colorchannelmixer=rr=0.2:gg=0.2:bb=0.2"], 1),
    "grey.avi": (["-c:v", "ffv1", "-pix_fmt", "gray"], 1),
    "4K.mp4": ([*X264, "-vf", "scale=3840:2304", "-frames:v", "3"], 9.6),
    "ВИДЕО 動画: 1%d.MOV": ([*X264, "-f", "mov"], 1),
}


@pytest.mark.parametrize("name", VIDEOS)
def test_videos_give_the_same_answer(tracker, clip, tmp_path, name):
    options, scale = VIDEOS[name]
    results = list(tracker.stream(str(ffmpeg("-i", clip, *options, tmp_path / name))))
    expected = np.array([pose(result) for result in tracker.stream(clip)])[: 3 if scale > 1 else 30]
    found = np.array([pose(result) for result in results]) / [1, 1, 1, *[scale] * 4]
    assert np.abs(found - expected).mean(0).max() < 2


@pytest.mark.parametrize(
    ("tag", "turn"), [(90, "transpose=1"), (180, "hflip,vflip"), (270, "transpose=2")]
)
def test_a_rotation_tag_is_obeyed(clip, tmp_path, tag, turn):
    turned = ffmpeg("-i", clip, "-vf", turn, *X264, "-frames:v", "2", tmp_path / "turned.mp4")
    content, (cos, sin) = (
        bytearray(turned.read_bytes()),
        {90: (0, 1), 180: (-1, 0), 270: (0, -1)}[tag],
    )
    at = content.rindex(b"tkhd") + 44  # FFmpeg's versions disagree on how to write the matrix
    content[at : at + 20] = (np.array([cos, -sin, 0, sin, cos]) * 65536).astype(">i4").tobytes()
    turned.write_bytes(content)
    with open_source(turned) as tagged, open_source(clip) as plain:
        assert cv2.absdiff(next(iter(tagged)).image, next(iter(plain)).image).mean() < 4


def test_variable_rate_keeps_its_times(clip, tmp_path):
    slowing = "-vf", "setpts='if(lt(N,10),N,3*N-20)/30/TB'", "-vsync", "vfr"
    with open_source(ffmpeg("-i", clip, *slowing, *X264, tmp_path / "vfr.mkv")) as frames:
        times = [frame.time for frame in frames]
    np.testing.assert_allclose(times, [max(n, 3 * n - 20) / 30 for n in range(30)], atol=0.002)


def test_mirror_and_rotate(tracker, tmp_path):
    cv2.imwrite(str(path := tmp_path / "mounted.png"), np.rot90(np.fliplr(PHOTO)))
    (result,) = tracker.stream(path, rotate=90, mirror=True)
    assert np.array_equal(result.image, PHOTO)
    with pytest.raises(CbofError, match="not 45"):
        open_source(path, rotate=45)


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.avi"])
def test_frames_before_a_cut_are_kept(clip, tmp_path, name):
    whole = ffmpeg(
        "-i", clip, "-c:v", "mpeg4", "-g", "1", "-movflags", "faststart", tmp_path / name
    )
    with open_source(whole) as frames:
        assert len(list(frames)) == 30
    os.truncate(whole, whole.stat().st_size * 2 // 3)
    done = cbof("run", whole, "--out", tmp_path / "out.jsonl", "--video", tmp_path / "drawn.mp4")
    kept = records((tmp_path / "out.jsonl").read_text())
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].endswith(f"{name} is cut off after {len(kept)} frames")
    with open_source(tmp_path / "drawn.mp4") as frames:
        assert 5 < len(list(frames)) == len(kept) < 25


def test_files_that_overstate_their_length_are_not_called_cut_off(clip, tmp_path):
    trimmed = ffmpeg("-ss", "0.3", "-i", clip, "-c", "copy", tmp_path / "trimmed.mp4")
    long_audio = ffmpeg(
        "-i",
        clip,
        "-f",
        "lavfi",
        "-i",
        "sine=d=4",
        "-c:v",
        "copy",
        "-c:a",
        "flac",
        tmp_path / "a.mkv",
    )
    for path, count in ((trimmed, 21), (long_audio, 30)):
        with open_source(path) as frames:
            assert len(list(frames)) == count


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("absent.mp4", None, "does not exist"),
        ("empty.mp4", b"", "is empty"),
        ("words.mp4", b"not a video\n" * 500, "not a video"),
        ("words.txt", b"not a video\n" * 500, "not a video"),
        ("words.jpg", b"not a photo", "not an image"),
        ("headless.mp4", "half", "cut off"),
    ],
)
def test_a_bad_source_is_one_line_and_leaves_older_outputs_alone(
    clip, tmp_path, name, content, cause
):
    if content is not None:
        (tmp_path / name).write_bytes(clip.read_bytes()[:9000] if content == "half" else content)
    (out := tmp_path / "out.jsonl").write_text("older")
    before = set(tmp_path.iterdir())
    assert_refused(
        cbof("run", tmp_path / name, "--out", out, "--video", tmp_path / "v.mp4"), name, cause
    )
    assert out.read_text() == "older"
    assert set(tmp_path.iterdir()) == before


def test_a_huge_photo_is_refused(tmp_path):
    cv2.imwrite(str(path := tmp_path / "wide.png"), np.zeros((4, 20_000), np.uint8))
    assert_refused(cbof("run", path), "wide.png", "limit of 16384")


def test_a_name_that_is_not_unicode(clip, tmp_path):
    path = shutil.copy(clip, tmp_path / os.fsdecode(b"caf\xe9.mp4"))
    done = cbof("run", path, "--video", tmp_path / os.fsdecode(b"dessin\xe9.mp4"))
    assert (done.returncode, len(records(done.stdout))) == (0, 30)
