"""`cbof run`."""

import signal
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import cv2
from typer import Argument, Option

from cbof.cli.common import Angles, OverwriteOption
from cbof.cli.delivery import deliver
from cbof.runtime.errors import CbofError
from cbof.runtime.files import check_outputs
from cbof.runtime.inference.bundled import is_bundled
from cbof.runtime.inference.classifier import Classifier
from cbof.runtime.inference.metadata import PHOTO_TASKS
from cbof.runtime.inference.model_file import describe, model_path
from cbof.runtime.limits import MAX_FACES
from cbof.runtime.sinks import Sink
from cbof.runtime.sinks.records import RecordWriter
from cbof.runtime.sinks.senders import open_sender
from cbof.runtime.sinks.window import Window
from cbof.runtime.sources import open_source
from cbof.runtime.sources.frame import Source
from cbof.runtime.tracking.tracker import HeadTracker

BudgetOption = Annotated[
    str | None,
    Option(help="Time for a frame (5ms), or a share of its period (15%). Default: no limit."),
]
ModelOption = Annotated[
    list[str] | None,
    Option(help="A bundled name, open, or a file. May be repeated. Default: all but open."),
]
DetectorOption = Annotated[
    str | None, Option(help="One of ours, or a YuNet file. Default: the bundled one.")
]
MinSizeOption = Annotated[
    float | None, Option(help="The smallest head to search for, in pixels. Default: 10.")
]
BackendOption = Annotated[str, Option(help="auto, onnxruntime, tensorrt or tensorrt-fp16.")]
ThreadsOption = Annotated[int, Option(help="CPU threads for the networks.")]
OutOption = Annotated[Path | None, Option(help="A .jsonl or .csv file. Default: standard output.")]
ShowOption = Annotated[bool, Option("--show", help="Draw the results in a window.")]


def run(
    source: Annotated[
        str,
        Argument(
            help="A camera (0, csi://0), URL, ros:///topic, pipeline, video, photo, folder or -."
        ),
    ],
    budget: BudgetOption = None,
    resolution: Annotated[
        int | None, Option(help="Fix the input size, in pixels. Default: the best that fits.")
    ] = None,
    model: ModelOption = None,
    detector: DetectorOption = None,
    classify: Annotated[
        Path | None, Option(help="A classifier of heads or bodies, to label each person with.")
    ] = None,
    backend: BackendOption = "auto",
    threads: ThreadsOption = 1,
    out: Annotated[
        Path | None,
        Option(help="A .jsonl or .csv file, or .txt for MOTChallenge. Default: standard output."),
    ] = None,
    video: Annotated[
        list[str] | None,
        Option(help="The drawn frames: to a video file, or rtp://HOST:PORT. May be repeated."),
    ] = None,
    show: ShowOption = False,
    overwrite: OverwriteOption = False,
    send: Annotated[
        list[str] | None,
        Option(help="mavlink://, ros://, opentrack:// or udp://HOST:PORT. May be repeated."),
    ] = None,
    angles: Annotated[
        Angles, Option(help="The angles' order. In AFLW's, yaw stops at ±90.")
    ] = Angles.YAW_FIRST,
    smooth: Annotated[bool, Option(help="Steady the angles from frame to frame.")] = True,
    max_faces: Annotated[int, Option(help="Follow at most this many heads.")] = MAX_FACES,
    min_size: MinSizeOption = None,
    mirror: Annotated[bool, Option("--mirror", help="Flip frames left to right.")] = False,
    rotate: Annotated[int, Option(help="Turn frames clockwise: 90, 180 or 270.")] = 0,
    fps: Annotated[
        float | None,
        Option(help="Play a folder's photos as a video at this rate. Default: each alone."),
    ] = None,
    fov: Annotated[
        float | None,
        Option(help="The horizontal field of view in degrees: adds bearing and distance."),
    ] = None,
    camera: Annotated[
        Path | None, Option(help="An OpenCV or ROS calibration file, in place of --fov.")
    ] = None,
    attitude: Annotated[
        str | None,
        Option(
            help="The camera's, from mavlink://…, FLIGHT.tlog?offset=SECONDS or ROLL,PITCH,YAW: "
            "adds headings and positions."
        ),
    ] = None,
    subject: Annotated[
        str | None,
        Option(
            help="Lock on the largest, the centre, a point X,Y or a box X0,Y0,X1,Y1, in pixels. "
            "Default: the largest, unlocked."
        ),
    ] = None,
    subject_height: Annotated[
        float | None, Option(help="The subject's stature in metres. Default: 1.72.")
    ] = None,
    max_frames: Annotated[
        int | None, Option(min=1, help="Stop after this many. Default: all.")
    ] = None,
) -> None:
    """Follow the heads in a camera, stream, video, photo or folder, or classify its frames."""
    # Until there are outputs to finish, die at once: Python's own handler would wait for a
    # connection or an engine build to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    cv2.setNumThreads(1)  # its pool would wake other cores for work that takes microseconds
    for_heads = {
        "detector": (detector, None),
        "classify": (classify, None),
        "max_faces": (max_faces, MAX_FACES),
        "min_size": (min_size, None),
        "smooth": (smooth, True),
        "angles": (angles.value, "yaw-first"),
        "fov": (fov, None),
        "camera": (camera, None),
        "subject": (subject, None),
        "subject_height": (subject_height, None),
    }
    processor = open_processor(
        model,
        {name: value for name, (value, default) in for_heads.items() if value != default},
        threads=threads,
        budget=budget,
        backend=backend,
        resolution=resolution,
    )
    tracker = processor if isinstance(processor, HeadTracker) else None
    if attitude is not None:
        if not tracker:
            raise CbofError("--attitude is for pose, and this is not a pose model")
        tracker.check_can_use_attitude(source)
    senders = [open_sender(x, tracker, heads=bool(tracker)) for x in send or ()]
    with open_source(source, mirror=mirror, rotate=rotate, attitude=attitude, fps=fps) as frames:
        files = [x for x in video or () if not _is_a_stream(x)]
        check_outputs(
            [out, *files], [*frames.files, camera, classify, *model_paths(model, detector)]
        )
        targets = tracker.classifier.targets if tracker and tracker.classifier else None
        sinks = senders + local_sinks(
            frames, out, video or (), show, overwrite, origin_of(processor), targets
        )
        results = islice(processor.follow(frames), max_frames)
        total = max_frames or frames.length
        deliver(results, sinks, total, frames.live, room_for_a_bar(out), processor.terms)


def open_processor(
    models: list[str] | None, for_heads: dict[str, Any] | None = None, **options: Any
) -> HeadTracker | Classifier:
    """Whichever runs these models."""
    model, *others = models or [""]
    if not models or others or is_bundled(model) or describe(model).task not in PHOTO_TASKS:
        return HeadTracker(model=models or None, **options, **for_heads or {})
    for name in for_heads or ():
        raise CbofError(f"--{name.replace('_', '-')} is for pose, and {model} is not a pose model")
    return Classifier(model, **options)


def origin_of(processor: HeadTracker | Classifier) -> dict[str, str]:
    """Each head's row names its model already."""
    model = {"model": processor.model.path.name} if isinstance(processor, Classifier) else {}
    return model | {"terms": processor.terms}


def model_paths(models: list[str] | None, detector: str | None = None) -> list[Path]:
    """Of the files that the user named, which no output may land on."""
    return [model_path(name) for name in (*(models or ()), detector) if name]


def local_sinks(
    frames: Source,
    out: Path | None,
    videos: Sequence[str],
    show: bool,
    overwrite: bool,
    origin: dict[str, str] | None = None,
    targets: Sequence[str] | None = None,
) -> list[Sink]:
    sinks: list[Sink] = [RecordWriter(out, frames.live, overwrite, origin, targets)]
    for video in videos:
        from cbof.runtime.sinks.rtp import RtpStream  # PyAV is slow to import
        from cbof.runtime.sinks.video import VideoWriter

        sinks.append(
            RtpStream(video, frames.fps, frames.live)
            if _is_a_stream(video)
            else VideoWriter(Path(video), frames.fps, frames.live, overwrite)
        )
    if show:
        sinks.append(Window(frames.live))
    return sinks


def _is_a_stream(video: str) -> bool:
    return "://" in video


def room_for_a_bar(out: Path | None) -> bool:
    """False when the records scroll past on the same terminal."""
    return out is not None or not sys.stdout.isatty()
