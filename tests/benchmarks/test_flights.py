"""The scoring of flights, on answers whose score is known."""

import json
import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from cbof import CbofError, HeadTracker
from cbof.benchmarks.flights import figures, locked, restarts, unlocked
from cbof.benchmarks.flights.clips import Clip, Truth, read_clips
from cbof.benchmarks.flights.followers import Answer
from cbof.benchmarks.scorecard import __main__ as scorecard
from support.media import write_video

BOX, ELSEWHERE = (10, 10, 20, 40), (40, 10, 50, 40)


@pytest.fixture
def folder(tmp_path):
    """`one` is hidden in its last two frames, and `both` has two people."""
    for name in ("one", "both"):
        write_video(tmp_path / f"{name}.mp4", [np.zeros((64, 64, 3), np.uint8)] * 10)
    header = "frame,id,x0,y0,x1,y1,travel\n"
    rows = [f"{x},1,10,10,20,40,{170 if x < 4 else ''}\n" for x in range(8)]
    (tmp_path / "one.csv").write_text(header + "".join(rows))
    rows = [f"{x},1,10,10,20,40,\n{x},2,40,10,50,40,\n" for x in range(10)]
    (tmp_path / "both.csv").write_text(header + "".join(rows))
    return tmp_path


def person(box, number=1, yaw=None):
    return SimpleNamespace(id=number, body_box=box, body_yaw=yaw, body_uncertainty=25)


def scripted(frames):
    """Stands in for `HeadTracker`, and gives these faces."""

    def new(**options):
        script = iter(frames)

        def answer(image, time=None):
            faces = next(script)
            subject = faces[0] if faces else None
            return SimpleNamespace(faces=faces, subject=subject, budget_ms=None, image=image)

        answer.lock, answer.photo = lambda box: None, answer
        return answer

    return new


def test_right_wrong_and_the_yaw(folder):
    frames = [[person(BOX, yaw=-170)], [person(BOX, yaw=130)], [person(ELSEWHERE, yaw=170)], []]
    frames += [[person(BOX)]] * 4 + [[person(ELSEWHERE)]] * 2
    peers = {"peer": lambda box, fps: lambda image, time: Answer(box)}
    trial = figures.Trial(read_clips(folder, ["one"]), {"ours": scripted(frames)}, peers, every=1)
    rows = trial.measure([figures.Rows.locked, figures.Rows.photos])
    assert {name: row["one"] for name, row in rows.items() if "ms" not in name} == {
        "ours: right, %": 75,
        "ours: wrong, %": 12.5,
        "ours: body yaw within 45°, %": 50,
        "ours: within its uncertainty, %": 50,
        "peer: right, %": 100,
        "peer: wrong, %": 0,
        "ours, single frames: found from 24 px, %": 75,
        "ours, single frames: body yaw within 45°, %": 50,
        "ours, single frames: within its uncertainty, %": 50,
    }
    assert "| ours: wrong, % | 12.5 | 12.5 |" in figures.report(rows, "")


def test_a_part_keeps_its_boxes_on_the_person_in_every_view(tmp_path):
    frames, people = np.zeros((130, 64, 160, 3), np.uint8), {}
    for index, frame in enumerate(frames):
        frame[8:28, index : index + 10] = 255
        people[index] = {1: Truth((index, 8, index + 10, 28))}
    parts = list(restarts.parts(Clip(write_video(tmp_path / "one.mp4", frames), 10, people)))
    assert [name for name, _ in parts] == list(restarts.VIEWS)  # the last 30 frames are too few
    assert parts[0][1].subject(0).box[0] == 99
    for _, part in parts:
        for index, image in part.frames(7):
            x, y, width, height = cv2.boundingRect(np.uint8(image[..., 0] > 100))
            assert part.subject(index).box == pytest.approx((x, y, x + width, y + height), abs=1)


def test_each_clip_counts_alike_and_one_without_a_figure_not_at_all():
    assert figures.over_clips([50, 100, locked.percent([])]) == 75
    assert math.isnan(figures.over_clips([]))


def test_idf1_where_one_of_two_gets_a_new_id(folder):
    frames = [[person(BOX), person(ELSEWHERE, 2 + (index >= 6))] for index in range(9)] + [[]]
    scores = unlocked.everyone(scripted(frames), *read_clips(folder, ["both"]))
    assert scores == {"IDF1, %": pytest.approx(100 * 2 * 15 / (20 + 18)), "id switches": 1}


def test_false_tracks_are_counted_by_id_and_shown(folder):
    frames = [[person(BOX, 1 + index // 5)] for index in range(10)]
    clips, sheet = [Clip(folder / "one.mp4", fps=1)], folder / "sheet.jpg"
    assert unlocked.false_tracks(scripted(frames), clips, sheet) == {
        "false tracks a minute": pytest.approx(12)
    }
    assert cv2.imread(str(sheet)).shape == (128, 256, 3)


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_folder_in_otbs_layout(tmp_path, separator):
    (tmp_path / "Skiing" / "img").mkdir(parents=True)
    for number in (1, 2, 3):
        cv2.imwrite(str(tmp_path / f"Skiing/img/{number:04}.png"), np.full((8, 8), number, "u1"))
    lines = "11,11,10,30\r\nNaN,NaN,NaN,NaN\r\n41,11,10,30\r\n".replace(",", separator)
    (tmp_path / "Skiing" / "groundtruth_rect.txt").write_text(lines)
    (clip,) = read_clips(tmp_path)
    assert [(x := clip.subject(index)) and x.box for index in range(3)] == [BOX, None, ELSEWHERE]
    assert [(index, image.max()) for index, image in clip.frames(2)] == [(0, 1), (2, 3)]
    with pytest.raises(CbofError, match="no clip Woman; it has Skiing"):
        read_clips(tmp_path, ["Woman"])


def test_the_scorecard_sets_a_run_beside_a_saved_one(tmp_path, monkeypatch):
    def run(value, *options):
        def section(setup):
            assert setup.tracker.func is HeadTracker
            return {"ms": value, "unmeasured": math.nan}

        monkeypatch.setitem(scorecard.SECTIONS, "speed", section)
        (app := typer.Typer()).command()(scorecard.main)
        return CliRunner().invoke(app, [str(tmp_path), "--row", "speed", *map(str, options)])

    run(2, "--out", saved := tmp_path / "before.json")
    assert json.loads(saved.read_text())["figures"] == {"speed": {"ms": 2}}
    assert "| speed | ms | 1.50 | 2.00 | -0.50 |" in run(1.5, "--against", saved).stdout
    assert run(1.5, "--against", saved, "--quick").exit_code == 2
