"""The head and face models that a tracker may answer with."""

from collections.abc import Sequence

from cbof.runtime.errors import CbofError
from cbof.runtime.geometry.boxes import Square
from cbof.runtime.geometry.head_shape import FACE_SHARE, face_of
from cbof.runtime.geometry.rotation import Quaternion
from cbof.runtime.images import Image
from cbof.runtime.inference.estimator import HEAD_CROP_GAIN, PoseEstimator
from cbof.runtime.inference.observation import Observation
from cbof.runtime.scheduling.ladder import Ladder, Variant


class Networks:
    """With a `resolution`, a kind of model that lacks it takes the nearest that it has."""

    def __init__(self, estimators: Sequence[PoseEstimator], resolution: int | None = None) -> None:
        self._estimators = {estimator.name: estimator for estimator in estimators}
        if len(self._estimators) < len(estimators):
            raise CbofError("two models have the same file name, by which records tell them apart")
        offered = sorted({side for estimator in estimators for side in estimator.resolutions})
        if resolution is not None and resolution not in offered:
            listed = ", ".join(map(str, offered))
            raise CbofError(f"resolution {resolution} is not one of this model's: {listed}")
        self.heads, self.faces = (
            _ladder([x for x in estimators if x.takes_heads == kind], resolution)
            for kind in (True, False)
        )
        self.on_the_cpu = all(x.model.run.name == "onnxruntime" for x in estimators)
        self.ladders = [ladder for ladder in (self.heads, self.faces) if ladder]

    def rungs(
        self, head: Square, by_face: bool, current: Variant | None = None
    ) -> tuple[Variant, ...]:
        """Those that suit a head's size: the face models' or the head models', if it has both."""
        if self.faces and (by_face or not self.heads):
            return self.faces.suited_to(head.side * FACE_SHARE, current)
        return self.ladders[0].suited_to(head.side * HEAD_CROP_GAIN, current)

    def observe(
        self, image: Image, places: Sequence[tuple[Square, Quaternion]], variant: Variant
    ) -> list[Observation]:
        """Each head comes with a pose, which says where in it to look for a face."""
        estimator = self._estimators[variant.model]
        squares = [head if estimator.takes_heads else face_of(head, pose) for head, pose in places]
        return estimator.observe(image, squares, variant)

    def crop_place(self, seen: Observation) -> Square:
        """What its crop showed of the frame."""
        prepare = self._estimators[seen.variant.model].preprocessing
        return Square(*prepare.centre(seen.given), seen.given.side * prepare.view)

    def observe_again(self, seen: Observation, variant: Variant) -> Observation:
        """Another variant's answer for the same crop. Its boxes are in the crop's pixels."""
        estimator, place = self._estimators[variant.model], self.crop_place(seen)
        scale, given = len(seen.crop) / place.side, seen.given.shifted(*(-x for x in place.box[:2]))
        return estimator.observe(seen.crop, [Square(*(scale * x for x in given))], variant)[0]


def _ladder(estimators: list[PoseEstimator], resolution: int | None) -> Ladder | None:
    if len({x.model.metadata.validation for x in estimators} - {None}) > 1:
        raise CbofError(
            f"{' and '.join(x.name for x in estimators)} were validated on different data, so "
            "their errors cannot tell which is better: name one of them"
        )
    variants = [variant for estimator in estimators for variant in estimator.variants.values()]
    if variants and resolution:
        nearest = min((x.resolution for x in variants), key=lambda side: abs(side - resolution))
        variants = [variant for variant in variants if variant.resolution == nearest]
    return Ladder(variants) if variants else None
