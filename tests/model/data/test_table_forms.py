"""A labelled set's tables after a round trip through other programs, and whose labels they are."""

import pytest

from cbof import CbofError
from cbof.model.data.layouts import read_data
from cbof.model.training.config import RunConfig
from cbof.model.training.provenance import credits
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.rotation import IDENTITY
from recipes.labelling.marks import Mark, read_marks, write_marks

CORNERS = "head_x0,head_y0,head_x1,head_y1"


@pytest.fixture
def table(tmp_path):
    (tmp_path / "a.png").touch()

    def saved(columns, *rows):
        lines = [f"file,{columns}", *(f"a.png,{row}" for row in rows)]
        (tmp_path / "labels.csv").write_text("\n".join(lines))
        return tmp_path / "labels.csv"

    return saved


@pytest.mark.parametrize("form", ["Head {}", "HEAD-{}", "Head{}", "head.{}", "Head  {} (px)"])
def test_headings_may_be_written_as_words(table, form):
    corners = ",".join(map(form.format, ("X0", "Y0", "X1", "Y1")))
    data = read_data(table(f"{corners},Yaw,Pitch,Roll", "10,20,30,40,0,0,0"))
    assert (data.task, data.heads[0].square) == ("head", Square(20, 30, 20))


@pytest.mark.parametrize("target", ["Body Mass", "body_mass"])
def test_a_target_is_found_however_its_words_are_joined(table, target):
    assert read_data(table("Body mass", "71"), targets=[target]).photos[0].values == (71,)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("head_xmin,head_ymin,head_xmax,head_ymax,yaw,pitch,roll", "`head_x0`"),
        (f"{CORNERS},yaw (rad),pitch (rad),roll (rad)", "name the angles yaw, pitch and roll"),
        (f"{CORNERS},Head Yaw,Head Pitch,Head Roll", "name the angles yaw, pitch and roll"),
    ],
)
def test_columns_that_are_nearly_ours_never_choose_another_task(table, columns, cause):
    with pytest.raises(CbofError, match=cause):
        read_data(table(columns, "10,20,30,40,0,0,0"))


def test_clear_may_be_a_float(table):
    rows = (f"10,20,30,40,{cell}" for cell in ("1.0", "0.0", '"1,00"', "", "FALSE"))
    (scene,) = read_data(table(f"{CORNERS},clear", *rows)).scenes
    assert scene.clear == (True, False, True, True, False)
    for cell in ("0.5", "10", "1.01"):
        with pytest.raises(CbofError, match="not 1 or 0"):
            read_data(table(f"{CORNERS},clear", f"10,20,30,40,{cell}"))


def test_the_terms_of_marks_travel(tmp_path):
    posed = Mark(Square(20, 30, 20), True, IDENTITY, 4.0, "teacher", "Research only")
    marks = {tmp_path / "a.png": [posed, Mark(Square(60, 30, 20))], tmp_path / "b.png": []}
    write_marks(path := tmp_path / "marks.csv", marks)
    assert read_marks(path) == marks
    owed = "marks.csv, model-labelled by teacher", "Research only"
    assert credits(RunConfig(path), None) == owed


def test_a_bundled_labeller_brings_its_terms_and_a_person_does_not(table):
    owed = "labels.csv, model-labelled by pose-large", "Non-commercial research only"
    assert credits(RunConfig(table("labeller", "pose-large", "Ana", "")), None) == owed
    assert credits(RunConfig(table("labeller", "Ana")), None) == ("labels.csv", "not stated")


def test_faces_may_have_quaternions_and_no_angles(tmp_path):
    (tmp_path / "a.png").touch()
    (tmp_path / "labels.csv").write_text("file,qx,qy,qz,qw\na.png,0,0,0.258819,0.965926\n")
    (face,) = read_data(tmp_path).faces
    assert face.angles == pytest.approx((0, 0, 30), abs=1e-3)
