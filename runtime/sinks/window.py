"""`--show`. Tk, because the OpenCV build that has windows will not import without a desktop."""

import time

import cv2

from cbof.runtime.errors import CbofError, first_line
from cbof.runtime.results import Result
from cbof.runtime.sinks.background import Pacer
from cbof.runtime.sinks.drawing import drawn

_LONGEST_SIDE = 960
_SHORTEST_INTERVAL = 1 / 35


class Window:
    """Closing it, or q or Escape, interrupts the run. A recording plays at its own speed."""

    def __init__(self, live: bool) -> None:
        try:
            import tkinter
        except ImportError as error:
            raise CbofError("--show needs Tk: install it with `apt install python3-tk`") from error
        try:
            self._root = tkinter.Tk(className="cbof")
        except tkinter.TclError as error:
            raise CbofError(f"--show needs a display; use --video ({first_line(error)})") from error
        self._picture = tkinter.PhotoImage()
        tkinter.Label(self._root, image=self._picture, borderwidth=0).pack()
        self._pacer, self._closed, self._shown_at = Pacer(live), False, -1.0
        self._root.protocol("WM_DELETE_WINDOW", self._ask_to_close)
        for key in ("q", "<Escape>"):
            self._root.bind(key, self._ask_to_close)

    def _ask_to_close(self, *event: object) -> None:
        self._closed = True

    def write(self, result: Result) -> None:
        self._pacer.wait(result.time)
        if time.monotonic() - self._shown_at < _SHORTEST_INTERVAL:
            return
        self._shown_at = time.monotonic()
        image = drawn(result, _LONGEST_SIDE)
        height, width = image.shape[:2]
        pixels = cv2.imencode(".ppm", image)[1].tobytes()
        self._picture.configure(data=pixels, width=width, height=height)
        self._root.update()
        if self._closed:
            raise KeyboardInterrupt

    def close(self) -> None:
        self._root.destroy()
