"""One person's body, from frame to frame: where it is, how it looks and which way it faces."""

import math

from cbof.runtime.geometry.boxes import Square
from cbof.runtime.inference import head_row
from cbof.runtime.inference.body_cells import Body
from cbof.runtime.inference.readings import BodyReading, probability
from cbof.runtime.tracking.parameters import Parameters
from cbof.runtime.tracking.tracks.appearance import Appearance
from cbof.runtime.tracking.tracks.direction import Direction, travel_prior
from cbof.runtime.tracking.tracks.motion import Motion

_PLAIN, _PLAIN_SCORE = 4.0, 1.0  # the logits of a plain person: a reading's, and a detection's
_FIRST_MATCH, _USUAL_THING = 2.0, -1.8  # the detector's logits for most people
_FAR_FAINTER = 3.3  # logits under someone's usual reading, past which it is hardly them
_CUT_OFF, _HALF_CLEAR = 0.1, 3.0  # looks: one that the frame cuts off, and those that half tell
_POOR_VIEW = 0.4  # by how much less of a cosine is asked, where nothing has been learnt
_ASTRAY_SPEED, _MOST_ASTRAY = 2.0, 3.0  # sides a second by which the scan widens, and sides
_ASTRAY_SECONDS = 0.7  # of poor matches, by when patience has run out


class BodyTrack:
    """Whatever is seen is judged against what the networks usually make of this person. So one
    whom they hardly know is still followed, and one whom they know well is not lost to a post."""

    def __init__(
        self, body: Body, time: float, looks: float, like: Motion | None, p: Parameters
    ) -> None:
        """This first view counts for so many `looks`."""
        assert body.reading
        self.latest, self.reading, self.read_at = body, body.reading, -math.inf
        self.motion = Motion(body.square, 1.0, p, like)
        self.template = Appearance(body.embedding, looks * _worth(body))  # the detector's
        self.embedding = Appearance(body.reading.embedding, looks * _worth(body))
        self.usual_logit, self._usual_match = body.logit, min(body.match(0.95), _FIRST_MATCH)
        self.locked = False
        self.doubt = 0.0  # seconds for which the matches have been poor
        self.yaws, self.yaw, self.uncertainty = Direction(), 0.0, 0.0  # radians, and degrees
        self._learn_facing(body.reading, time, p)

    @property
    def clarity(self) -> float:
        """Of what has been learnt of their looks, from 0 to 1."""
        return self.embedding.looks / (self.embedding.looks + _HALF_CLEAR)

    @property
    def is_astray(self) -> bool:
        """On whatever hid them, perhaps: it has long been unlike them, and less like a person."""
        return self.doubt > _ASTRAY_SECONDS and self._fainter(self.reading.logit) > _FAR_FAINTER

    def region(self) -> tuple[Square, float]:
        """Where to look, and how many pixels around. That widens while the matches are poor."""
        square, reach = self.motion.region()
        return square, reach + square.side * min(_ASTRAY_SPEED * self.doubt, _MOST_ASTRAY)

    def head_on(self, body: Body) -> Square:
        """On one that there was no time to read, it is where it was last read to be."""
        (x, y, side), last, head = body.square, self.reading.square, self.reading.head
        zoom = side / last.side
        return Square(x + zoom * (head.x - last.x), y + zoom * (head.y - last.y), zoom * head.side)

    def unlike(self, body: Body, p: Parameters, lasting: bool = False) -> float:
        """The log-odds, by its looks alone, that this is someone or something else."""
        cosine = self.template.cosine(body.embedding, lasting)
        margin = p.match_margin if self.locked else p.other_margin
        if self.doubt and not lasting:
            # Patience with poor matches runs out, unless the networks are no less sure of them.
            fainter = self._fainter(body.reading.logit if body.reading else 0.0)
            spent = min(self.doubt / _ASTRAY_SECONDS, 1.0) * probability(
                2 * (fainter - _FAR_FAINTER)
            )
            cosine += spent * (self.template.cosine(body.embedding, True) - cosine)
            margin += spent * (p.other_margin - margin)
        odds = self._usual_match - margin - body.match(cosine) + max(_PLAIN_SCORE - body.score, 0.0)
        if reading := body.reading:
            # Its embedding means little of a crop that it takes for no person.
            known = probability(reading.logit - 1)
            odds += known * self._by_embedding(self.embedding.cosine(reading.embedding, lasting), p)
            # To be a plainer person tells them from a post, but after a gap not from a stranger.
            least = -_PLAIN if self.motion.unseen < p.check_seconds else 0.0
            odds += p.person_weight * min(max(self._fainter(reading.logit), least), _PLAIN)
        return odds

    def unlike_of_late(self, other: "BodyTrack", p: Parameters) -> float:
        """The same of another's last few looks, against what has been learnt."""
        cosine = self.template.cosine(other.template.lately, True)
        match = other.latest._replace(thing=_USUAL_THING).match(cosine)
        odds = self._by_embedding(self.embedding.cosine(other.embedding.lately, True), p)
        fainter = p.person_weight * max(_PLAIN - 1 - other.usual_logit, 0.0)
        return odds + self._usual_match - p.match_margin - match + fainter

    def _by_embedding(self, cosine: float, p: Parameters) -> float:
        """Poor views of someone are less like a later one."""
        unlike = p.same_body - cosine - _POOR_VIEW * (1 - self.clarity) * min(self.motion.unseen, 1)
        return p.embedding_weight * unlike

    def _fainter(self, logit: float) -> float:
        return min(self.usual_logit, _PLAIN) - min(logit, _PLAIN)

    def update(self, body: Body, time: float, weight: float, by_head: bool, p: Parameters) -> float:
        """Returns how far it was trusted, which one that is known `by_head` is wholly."""
        seconds = self.motion.unseen
        trust = 1.0 if by_head else probability(-self.unlike(body, p, True) / p.trust_margin - 1)
        self.doubt = self.locked * (self.doubt + seconds) * probability(8 * (0.6 - trust))
        usual = trust * min(seconds, 0.1) / p.usual_seconds
        match = body.match(self.template.cosine(body.embedding))
        self._usual_match += usual * (match - self._usual_match)
        # Of someone who hardly passes for a person, the networks are apt to box only a part.
        sizing = (probability(body.logit - _PLAIN / 2) + 0.05) * (0.7 + 3 * (1 - self.clarity))
        self.motion.update(body.square, p, weight * trust * sizing, weight)
        # A plain person who has only changed, as on new ground, is learnt anew by degrees.
        relearnt = max(trust, 0.3 * probability(body.logit - _PLAIN / 2))
        worth, recency = weight * relearnt * _worth(body), weight * (0.6 + 0.4 * trust)
        self.latest = body
        self.template.update(body.embedding, seconds, worth, recency, p)
        if reading := body.reading:
            share = self.embedding.update(reading.embedding, seconds, worth, recency, p)
            self.usual_logit += max(share, usual) * (reading.logit - self.usual_logit)
            self._learn_facing(reading, time, p)
        return trust

    def _learn_facing(self, reading: BodyReading, time: float, p: Parameters) -> None:
        share, motion = min((time - self.read_at) / p.independent_seconds, 1.0), self.motion
        self.reading, self.read_at = reading, time
        self.yaws.update(reading.yaws, time, p)
        right, down = motion.vx / motion.side, motion.vy / motion.side
        belief = self.yaws.belief * travel_prior(right, down, reading.elevation, p)
        sums = head_row.sums_at_the_peak(belief)
        cos, sin, _ = sums.dot(belief).tolist()
        # Frames are too much alike to make each other much surer, so the spread is the network's.
        spread = reading.spread_scale * float(sums[2].dot(reading.yaws))
        self.yaw = math.atan2(sin, cos)
        self.uncertainty += share * (spread - self.uncertainty)


def _worth(body: Body) -> float:
    return _CUT_OFF if body.cut_off else 1.0
