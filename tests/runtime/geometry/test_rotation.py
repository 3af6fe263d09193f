import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbof.runtime.geometry import rotation
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.camera import Lens
from cbof.runtime.sinks.drawing import axis_tips

turn = st.floats(-180, 180)


def matrix(yaw, pitch, roll, order="aflw"):
    (cy, cp, cr), (sy, sp, sr) = (f(np.radians([yaw, -pitch, roll])) for f in (np.cos, np.sin))
    x = np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
    y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    z = np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])
    return x @ y @ z if order == "aflw" else y @ x @ z


@given(turn, turn, turn, st.sampled_from(["aflw", "yaw-first"]))
def test_angles_make_the_documented_matrix_and_come_back(yaw, pitch, roll, order):
    pose, expected = rotation.from_angles(yaw, pitch, roll, order), matrix(yaw, pitch, roll, order)
    np.testing.assert_allclose(rotation.to_matrix(pose), expected, atol=1e-12)
    np.testing.assert_allclose(matrix(*rotation.to_angles(pose, order), order), expected, atol=1e-6)
    assert rotation.degrees_between(rotation.from_6d(expected[:, :2].T.ravel() * 3), pose) < 1e-6
    assert rotation.degrees_between(rotation.from_vector(*rotation.to_vector(pose)), pose) < 1e-6


def test_the_documented_quaternion():
    expected = [-0.038, -0.268, 0.025, 0.962]
    np.testing.assert_allclose(rotation.from_angles(-31.2, 4.0, 1.9), expected, atol=1e-3)


def test_drawn_axes_agree_with_the_signs():
    def tips(*angles):
        return [tip for tip, _ in axis_tips(rotation.from_angles(*angles))]

    assert tips(30, 0, 0)[2] == pytest.approx((-0.5, 0))  # the nose goes left
    assert tips(0, 30, 0)[2] == pytest.approx((0, -0.5))  # the nose goes up
    assert tips(0, 0, 30)[0] == pytest.approx((3**0.5 / 2, 0.5))  # the image's right side dips


def test_yaw_first_is_steady_through_profile():
    for yaw in (85, 90, 95):
        pose = rotation.from_angles(yaw, 2, 1, "yaw-first")
        assert rotation.to_angles(pose, "yaw-first") == pytest.approx((yaw, 2, 1))
        assert abs(rotation.to_angles(pose)[1]) > 20


@pytest.mark.parametrize("columns", [[0] * 6, [1, 0, 0, 2, 0, 0], [math.nan] * 6])
def test_degenerate_answers_are_still_rotations(columns):
    assert rotation.from_6d(columns) == rotation.IDENTITY


def test_a_face_at_the_edge_of_a_wide_lens():
    def view(face):
        return Lens.pinhole(90, 1280, 720).view(face, face, rotation.IDENTITY, "aflw")[0]

    right = view(Square(1280, 360, 50))
    assert (right.azimuth, right.elevation) == pytest.approx((45, 0))
    assert (right.yaw, right.pitch, right.roll) == pytest.approx((45, 0, 0))  # it looks left, at us
    above = view(Square(640, 360 - 640 / 3**0.5, 50))
    assert (above.elevation, above.pitch) == pytest.approx((30, -30))
