"""The open models, which have no teacher but each other's earlier runs.

A face model learns from renders, and labels FairFace for its next run, twice. The finished one
labels it once more, for the detector and the head model.
"""

from typing import Any

from recipes.heads.plan import Plan
from recipes.heads.runs import finished, model_file, rendered, trained
from recipes.labelling import open_faces, open_scenes
from recipes.labelling.marks import LABELS
from recipes.steps import Step, call, copied


def models(plan: Plan) -> list[Step]:
    places = call(
        "open-places",
        open_scenes.main,
        panoramas=copied("hdri"),
        fairface=copied("all-fairface"),
        **plan.labelling["open_scenes"],
    )
    empty, pasted = places / "empty.csv", places / "faces.csv"
    heads, close = (rendered(x, plan) / "heads" for x in ("head-renders", "close-renders"))
    scenes = rendered("open-scene-renders", plan, backgrounds=places / "empty") / "scenes"
    first_detector = trained(
        "first-head-detector-open", plan, "detector", data=scenes, also=[empty, pasted]
    )
    finder = model_file(finished("first-head-detector-open", [first_detector], scenes))

    drawn = call(
        "rendered-faces",
        open_faces.rendered,
        empty=places / "empty",
        scenes=scenes,
        heads=[heads, close],
    )
    data = drawn / "rendered.csv"
    faces: dict[str, Any] = {"data": data, "scenes": [drawn / "bodies.csv", empty]}
    faces["backs"] = [scenes]
    first_pose = trained("first-pose-open", plan, "pose", **faces)
    real = _labelled_by(finished("first-pose-open", [first_pose], data), every=2)
    second_pose = trained("second-pose-open", plan, "pose", first_pose, also=[real], **faces)
    real = _labelled_by(finished("second-pose-open", [second_pose], data))
    pose = trained("pose-open", plan, "pose", second_pose, also=[real], detector=finder, **faces)
    pose_open = finished("pose-open", [pose], data, plan.precision)

    real = _labelled_by(pose_open)
    as_heads = call("fairface-heads", open_faces.heads, faces=real / LABELS, renders=heads)
    close_ups, mixed = as_heads / "close-ups.csv", as_heads / "mixed.csv"
    detector = trained(
        "detector-open",
        plan,
        "detector",
        first_detector,
        data=scenes,
        also=[empty, pasted, close_ups],
        portraits=real,
    )
    detector_open = finished("detector-open", [detector], scenes, plan.precision)

    everyone: dict[str, Any] = {"data": heads, "scenes": [scenes, empty, pasted]}
    first_head = trained("first-head-open", plan, "head", **everyone)
    everyone |= {"also": [close, mixed, close_ups], "detector": model_file(detector_open)}
    head = trained("head-open", plan, "head", first_head, **everyone)
    return [pose_open, finished("head-open", [head], heads, plan.precision), detector_open]


def _labelled_by(model: Step, every: int = 1) -> Step:
    options = {"fairface": copied("all-fairface"), "model": model_file(model), "every": every}
    return call(f"fairface-by-{model.name}", open_faces.real, **options)
