"""One frame's work, in order of importance, until the time runs out."""

from typing import NamedTuple

from cbof.runtime.geometry.boxes import Box
from cbof.runtime.geometry.camera import Lens
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Image
from cbof.runtime.tracking.camera_motion import CameraMotion
from cbof.runtime.tracking.evidence import TO_BE_SEEN
from cbof.runtime.tracking.following import carry_along, check_again, measure
from cbof.runtime.tracking.frame_work import FrameWork, Rig
from cbof.runtime.tracking.search.boxes import claim
from cbof.runtime.tracking.search.finder import Finder
from cbof.runtime.tracking.tracks.association import Tracks
from cbof.runtime.tracking.tracks.subject import Subject
from cbof.runtime.tracking.tracks.track import Track

_SMALLEST_FOR_A_FACE_MODEL = 24.0  # a head's pixels


class Moment(NamedTuple):
    """A frame, and what else is known of it."""

    image: Image
    time: float
    period: float
    boxes: list[Box] | None = None  # the user's, to be searched in place of the whole frame
    attitude: Quaternion | None = None
    lens: Lens | None = None


class Pipeline:
    """Follows the known heads of one stream, then spends what is left on finding new ones.

    A photo is a stream of one frame, which is `alone`.
    """

    def __init__(
        self, rig: Rig, max_faces: int, smooth: bool, min_size: float | None, alone: bool = False
    ) -> None:
        self._rig, self._alone = rig, alone
        self._min_size = min_size or (None if rig.networks.heads else _SMALLEST_FOR_A_FACE_MODEL)
        self.subject = Subject()
        self.tracks = Tracks(self.subject, max_faces, smooth, alone)
        self._size, self._time, self._stamp = (0, 0), 0.0, float("nan")

    def process(self, moment: Moment, started: float, budget: float) -> list[Track]:
        """The heads measured in a frame whose `budget` seconds began at `started`."""
        rig, tracks, image, period = self._rig, self.tracks, moment.image, moment.period
        # Our own time never stands still, whatever the stamps do.
        elapsed = moment.time - self._stamp if moment.time > self._stamp else period
        self._time, self._stamp = self._time + elapsed, moment.time
        if image.shape[:2] != self._size:
            self._size, self._motion = image.shape[:2], CameraMotion()
            self.finder = Finder(rig, *self._size[::-1], self._min_size, self._alone)
        tracks.age(self._time, elapsed, period)
        present, work = tracks.followed(), FrameWork(rig, image, self._time)
        rig.scheduler.begin(started, budget, period)
        rig.scheduler.check_budget(rig.cheapest_plan(len(present)), len(present))

        motion = None
        if not self._alone:
            seen = work.picture_shift(self._motion)
            motion = self._motion.combined(seen, moment.attitude, moment.lens, image)
        carry_along(work, tracks.everyone(), motion)
        self.finder.advance(self._time, elapsed, motion)

        followed = measure(work, present, self.finder.cost(period) if moment.boxes is None else 0)
        known = {x: x.expected(self._time) for x in present if x not in followed}
        known |= {track: x.head for track, x in followed.items() if x.logit >= TO_BE_SEEN}
        vouched, empty = claim(moment.boxes, known)
        check_again(work, followed, vouched)
        hidden, smallest = tracks.to_look_for(), tracks.smallest_welcome(self._time)
        found = self.finder.find(work, list(known.values()), hidden, empty, smallest)
        tracks.update(work, followed, found, period)
        self.subject.update(tracks.everyone(), self._time, self._size, self.finder.has_settled)
        return tracks.to_report(self._time)
