"""Everything about the tracker that can be tuned. `benchmarks/tuning.py` searches these.

Evidence and costs are in log-odds. A side is the longer one of a body's box, or three heads.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Parameters:
    # Is someone there? Evidence is the networks' logits plus the detector's, less a bias.
    head_bias: float = 2.4  # round things pass for heads
    body_bias: float = 2.0  # few things pass for a whole person
    headless: float = 3.0  # less again, for a near body on which no head is found
    confirm: float = 5.0  # the existence at which a track is believed
    company: float = 2.5  # or this much less, for a head beside someone who is believed
    delete: float = -1.5  # and at which it is given up
    in_a_photo: float = 0.8  # a photo gives a false alarm one chance, and a stream many
    existence_seconds: float = 0.5  # frames are alike, so evidence fades over this time
    moving_gain: float = 1.2  # by how much more it sums for someone who moves over the ground
    check_seconds: float = 0.3  # between the detector's checks: a network agrees with itself
    tentative_seconds: float = 0.7  # to earn confirmation, before the search must find it anew

    # Where?
    box_noise: float = 0.08  # sides; the error of a measured centre
    acceleration: float = 1.5  # sides a second; how much the speed of someone still changes in one
    first_speed: float = 3.0  # sides a second; how fast a newcomer may be moving
    coasting_seconds: float = 1.2  # for which someone unseen goes on as they were going
    camera_doubt: float = 0.5  # share of a change in the picture's shift that may be wrong
    size_seconds: float = 0.4  # over which a box's size is steadied

    # Who is it?
    newcomers: float = 0.01  # to a square side; what a match must be likelier than
    size_noise: float = 0.2  # of the log of a side, from one look to the next
    match_margin: float = 5.0  # under their usual match, at which it is as likely something else
    other_margin: float = 2.0  # the same for anyone but a locked subject, who is worse to lose
    person_weight: float = 0.8  # log-odds for each unit under their usual logit as a person
    usual_seconds: float = 1.5  # over which those two are learnt
    trust_margin: float = 1.5  # by which a look must be like them to teach half as much as it can
    same_body: float = 0.72  # the cosine of embeddings at which one person is as likely as two
    embedding_weight: float = 19.0  # log-odds for each unit of that cosine
    same_colours: float = 0.8  # the same two, for the colours around a head
    colours_weight: float = 22.0
    appearance_seconds: float = 12.0  # over which an appearance is learnt
    lately_seconds: float = 0.17  # and over which it follows a turn or a shadow
    absence_weight: float = 1.5  # log-odds for each unit by which a head's logit falls short
    plain_logit: float = 3.0  # the networks' logits together, from which no head falls short
    sure_match: float = -5.0  # a cost under this needs no look at the surroundings
    recall_margin: float = 5.0  # more for someone who has gone, since many people dress alike
    recall_seconds: float = 0.8  # unseen, by when they have gone
    switch_margin: float = 2.5  # by which another must look more like the subject than their track
    lost_seconds: float = 2.4  # for which anyone keeps their id
    subject_seconds: float = 8.0  # the same for the subject, if nobody else is there
    locked_seconds: float = 30.0  # and for a locked one

    # Which way?
    turn_seconds: float = 0.25  # in which a direction may wander by 25°
    independent_seconds: float = 0.25  # between looks whose errors are unrelated
    travel_weight: float = 1.0  # the most log-odds for facing the way one moves, over sideways
    smoothing_seconds: float = 0.135  # over which a still head's rotation is steadied


DEFAULTS = Parameters()
