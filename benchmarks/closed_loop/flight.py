"""One flight: telemetry and frames go in to cbof, and `FOLLOW_TARGET` comes back to the drone."""

import math
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np
from pymavlink.dialects.v20 import common

from cbof.benchmarks.closed_loop.course import SECONDS, STEP, Array, Course
from cbof.benchmarks.closed_loop.drone import HOME, Drone
from cbof.runtime.geometry.world import bearing_of, turn_between
from cbof.runtime.links.targets import Target
from cbof.runtime.results import Face, Result
from cbof.runtime.sinks.follow import RATE, follow_message
from cbof.runtime.sources.frame import Frame
from cbof.runtime.sources.telemetry.vehicle import Vehicle
from cbof.runtime.world.steering import Steering

STEERINGS = ("body", "head", "travel")
FRONTAL = 30.0  # degrees
_FRAME_DELAY = 0.1  # seconds from a frame's exposure to its result
_STILLS = (0, 7, 13, 20, 26, 31)  # seconds
_LEAST_SPEED = 1.0  # m/s, above which PX4 takes the heading from the velocity


class Eye(Protocol):
    def look(self, frame: Frame, camera: Array, attitude: tuple[float, float, float]) -> Result:
        """`frame` has what the vehicle reported; `camera` and `attitude` are the truth."""


class Moment(NamedTuple):
    time: float
    camera: Array
    athlete: Array
    off_front: float  # degrees
    position_error: float = math.nan  # as a share of the range; NaN where the subject is unseen
    velocity_error: float = math.nan
    position_covered: float = math.nan  # whether its uncertainty holds the truth
    velocity_covered: float = math.nan
    on_the_athlete: float = math.nan


@dataclass
class Flight:
    course: Course
    moments: list[Moment] = field(default_factory=list)
    stills: list[Result] = field(default_factory=list)

    def __str__(self) -> str:
        ending = "on" if self.ends_right else "off"
        return (
            f"seed {self.course.seed}, {self.frontal.mean():.0%} frontal, {self.nearest:.1f} m at "
            f"the nearest, ends {ending} the {self.course.sport}"
        )

    def column(self, name: str) -> Array:
        return np.array([getattr(moment, name) for moment in self.moments], float)

    @property
    def frontal(self) -> Array:
        """For each frame since it first got there; or for all, if it never did."""
        within = self.column("off_front") <= FRONTAL
        return within[within.argmax() :].astype(float)

    @property
    def nearest(self) -> float:
        return float(np.linalg.norm(self.column("camera") - self.column("athlete"), axis=1).min())

    @property
    def ends_right(self) -> bool:
        """In most of the frames of its last second."""
        last = self.column("on_the_athlete")[self.column("time") > SECONDS - 1]
        return bool(np.mean(last == 1) > 0.5)


def fly(course: Course, eye: Eye, steer_by: str = "body", fps: float = 10.0) -> Flight:
    rng, start = np.random.default_rng([course.seed, 1]), course.athlete.at(0)
    starts = (Drone(rng, start.position, start.heading + rng.uniform(-180, 180)) for _ in count())
    # No pilot could lock an athlete from behind the wall.
    drone = next(x for x in starts if not course.wall.hides(x.position, start.position - (0, 0, 1)))
    vehicle, steering = Vehicle(Target.parse("?mount=0,0,0", "", "")), Steering()
    vehicle.origin = HOME
    flight, encoder = Flight(course), common.MAVLink(None, 200, 191)
    pending: list[Result] = []
    for step in range(round(SECONDS / STEP)):
        time, is_a_beat = step * STEP, step % round(1 / RATE / STEP) == 0
        for message in drone.telemetry(time) if is_a_beat else ():
            vehicle.hear(message, time)
        if time >= len(flight.moments) / fps - STEP / 2:
            frame = vehicle.describe(Frame(np.empty(0), len(flight.moments), time, 1 / fps), time)
            pending.append(eye.look(frame, drone.position, drone.attitude))
            flight.moments.append(_scored(pending[-1], course, drone))
            if len(flight.stills) < sum(time >= x for x in _STILLS):
                flight.stills.append(pending[-1])
        while pending and time >= pending[0].time + _FRAME_DELAY - STEP / 2:
            result = pending.pop(0)
            faces = [_steered_by(steer_by, face) for face in result.faces]
            steering.observe(replace(result, faces=faces), result.time)
        if is_a_beat and (target := steering.target(time)):
            drone.receive(follow_message(target, HOME, time).pack(encoder), time)
        drone.step(time)
    return flight


def _steered_by(cue: str, face: Face) -> Face:
    """The other cues take the place of the body's heading, and are limited just as it is."""
    if cue == "head":
        return replace(face, body_heading=face.heading, body_uncertainty=face.uncertainty)
    if cue == "travel":
        velocity = np.array(face.velocity or (0, 0, 0))
        heading = bearing_of(velocity) if math.hypot(*velocity[:2]) > _LEAST_SPEED else None
        return replace(face, body_heading=heading, body_uncertainty=0)
    return face


def _scored(result: Result, course: Course, drone: Drone) -> Moment:
    truth, face = course.athlete.at(result.time), result.subject
    sight = truth.position - drone.position
    off_front = abs(turn_between(truth.heading, bearing_of(-sight)))
    moment = time, *_ = Moment(result.time, drone.position, truth.position, off_front)
    if not (face and face.position and face.velocity and result.camera_position):
        return moment
    # Whom it is on, and its own uncertainty, are judged without the GPS's error.
    found = np.subtract(face.position, result.camera_position) + drone.position
    people = (course.athlete, *course.bystanders)
    nearest = min(people, key=lambda path: math.dist(path.at(time).position, found))
    miss = math.dist(found, truth.position)
    speed_error = math.dist(face.velocity, truth.velocity)
    return moment._replace(
        position_error=math.dist(face.position, truth.position) / math.hypot(*sight),
        velocity_error=speed_error,
        position_covered=miss <= (face.position_uncertainty or 0),
        velocity_covered=speed_error <= (face.velocity_uncertainty or 0),
        on_the_athlete=nearest is course.athlete and miss < math.hypot(*sight) / 3,
    )


def summary(flights: list[Flight]) -> dict[str, float]:
    def pooled(name: str) -> Array:
        return np.concatenate([flight.column(name) for flight in flights])

    return {
        "frontal": float(np.concatenate([flight.frontal for flight in flights]).mean()),
        "ends right": sum(flight.ends_right for flight in flights),
        "nearest": min(flight.nearest for flight in flights),
        "position": float(np.nanmedian(pooled("position_error"))),
        "velocity": float(np.nanmedian(pooled("velocity_error"))),
        "position covered": float(np.nanmean(pooled("position_covered"))),
        "velocity covered": float(np.nanmean(pooled("velocity_covered"))),
        "in sight": float(np.isfinite(pooled("position_error")).mean()),
    }


def table(flights: dict[str, list[Flight]]) -> str:
    """In Markdown, with a column for each way of steering."""
    rows = {
        "frontal": (f"Frames within {FRONTAL:g}° of the front, once there", "{:.1%}"),
        "ends right": ("Flights that end on the right person", "{}"),
        "nearest": ("Nearest approach", "{:.1f} m"),
        "position": ("Median error in position, of the range", "{:.1%}"),
        "velocity": ("Median error in velocity", "{:.2f} m/s"),
        "position covered": ("Positions within their uncertainty", "{:.0%}"),
        "velocity covered": ("Velocities within their uncertainty", "{:.0%}"),
        "in sight": ("Frames with the subject in sight", "{:.0%}"),
    }
    figures = list(map(summary, flights.values()))
    lines = [["Steered by", *flights], ["---"] * (len(flights) + 1)]
    lines += [
        [title, *(form.format(x[name]) for x in figures)] for name, (title, form) in rows.items()
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
