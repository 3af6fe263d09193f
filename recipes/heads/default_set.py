"""The default models. Each teacher is an earlier step, and never a model that it goes on to teach.

opentrack's network labels faces for a first large face model. That labels the heads whose faces
show, and a probe on DINOv2 labels the rest. A first detector and head model then find the heads
that the sets leave unmarked, and the last runs learn from all of those.
"""

from typing import Any

from recipes.heads.plan import Plan
from recipes.heads.runs import Data, finished, model_file, rendered, trained
from recipes.labelling import backgrounds, face_poses, head_poses, published
from recipes.labelling.marks import LABELS, join_heads
from recipes.steps import Step, call, copied

# Each source's layout, and one photo in how many is taken.
_PEOPLE = {
    "scut": ("voc", 1),
    "wider": ("wider", 1),
    "helmets": ("helmets", 1),
    "lsp": ("leeds", 1),
    "aflw": ("close-ups", 3),
    "all-fairface": ("close-ups", 7),
}
_CROWDS = ("scut", "wider", "helmets", "lsp")  # those with heads from every side
_FACES = ("wider", "cfp", "all-fairface")
_EMPTY = "backgrounds"

Tables = dict[str, Data]  # by source


def models(plan: Plan) -> list[Step]:
    aflw = copied("aflw")
    empty = Step(_EMPTY, backgrounds.without_people, ["yolox", "imagenet", "caltech", "scene15"])
    heads = rendered("head-renders", plan) / f"heads/{LABELS}"
    scenes = rendered("scene-renders", plan, backgrounds=empty / "photos") / "scenes"

    by_opentrack = _faces("faces", model=copied("opentrack") / "opentrack.onnx")
    faces: dict[str, Any] = {"data": aflw, "also": by_opentrack, "scenes": [copied("wider")]}
    first_pose = trained("first-pose", plan, "pose", **faces)
    second_pose = trained("second-pose", plan, "pose", first_pose, **faces)
    first_large = trained("first-pose-large", plan, "pose", first_pose, **faces)
    second_large = trained("second-pose-large", plan, "pose", first_large, **faces)
    face_teacher = finished("face-teacher", [second_large], aflw)

    marks = _marks(plan, face_teacher) | {_EMPTY: empty / LABELS}
    first_detector = _detector("first-head-detector", plan, scenes, marks)
    finder = model_file(finished("first-head-detector", [first_detector], scenes))
    posed = _posed("first-head-poses", plan, heads, marks)
    first_head = trained(
        "first-head",
        plan,
        "head",
        data=heads,
        also=[posed[x] for x in _PEOPLE],
        scenes=[scenes, posed["scut"], posed[_EMPTY]],
    )
    reader = model_file(finished("first-head", [first_head], heads))
    complete = _posed("head-poses", plan, heads, marks, students=[finder, reader])

    detector = _detector("detector", plan, scenes, complete, first_detector)
    real = [complete[x] for x in _PEOPLE]
    places = [scenes, *(complete[x] for x in (*_CROWDS, _EMPTY))]
    everyone: dict[str, Any] = {"data": heads, "also": real, "scenes": places, "detector": finder}
    head = trained("head", plan, "head", first_head, **everyone)
    head_large = trained("head-large", plan, "head", head, **everyone)
    all_heads = call("all-heads", join_heads, tables=[heads, *real])

    backs = call("crowds", join_heads, tables=[posed[x] for x in ("scut", "wider", "helmets")])
    faces |= {"detector": finder, "backs": [backs]}
    large = trained("pose-large", plan, "pose", second_large, **faces)
    pose_large = finished("pose-large", [second_large, large], aflw, plan.precision)
    if plan.distil:
        faces["also"] = _faces("faces-by-pupil", model=model_file(pose_large), ours=True)
    pose = trained("pose", plan, "pose", second_pose, **faces)
    return [
        finished("pose", [second_pose, pose], aflw, plan.precision),
        pose_large,
        finished("head", [head], all_heads, plan.precision),
        finished("head-large", [head_large], all_heads, plan.precision),
        finished("detector", [detector], complete["wider"], plan.precision),
    ]


def _faces(name: str, **teacher: Any) -> list[Step]:
    return [call(f"{x}-{name}", face_poses.main, data=copied(x), **teacher) for x in _FACES]


def _marks(plan: Plan, face_teacher: Step) -> Tables:
    options = plan.labelling["published"] | {"face_model": model_file(face_teacher)}
    return {
        x: call(f"{x}-marks", published.main, layout=how, folder=copied(x), every=n, **options)
        / LABELS
        for x, (how, n) in _PEOPLE.items()
    }


def _posed(name: str, plan: Plan, renders: Data, marks: Tables, **students: Any) -> Tables:
    step = call(
        name,
        head_poses.main,
        renders=renders,
        tables=[marks[x] for x in (*_CROWDS, _EMPTY)],
        dinov2=copied("dinov2"),
        **students,
        **plan.labelling["head_poses"],
    )
    return marks | {x: step / f"{x}-marks.csv" for x in _CROWDS} | {_EMPTY: step / f"{_EMPTY}.csv"}


def _detector(
    name: str, plan: Plan, scenes: Data, marks: Tables, start: Step | None = None
) -> Step:
    also, portraits = list(marks.values()), copied("aflw")
    return trained(name, plan, "detector", start, data=scenes, also=also, portraits=portraits)
