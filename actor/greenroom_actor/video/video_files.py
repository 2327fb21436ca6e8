"""Writes pictures to an .mp4 or a .gif as they come, so that a long video takes no more memory."""

import contextlib
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from greenroom_actor.video.pictures import resized
from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import UsageError

_LEAST_SIDE = 200  # Players blur a tiny video, so its pixels are repeated until the longer side has this.
_GIF_FPS = 50  # Browsers slow down a GIF that claims more.


def check_name(path: Path) -> None:
    if path.suffix.lower() not in (".mp4", ".gif"):
        raise UsageError(f"A video's name must end in .mp4 or .gif, and {path.name} does not.")


def draft_of(path: Path) -> Path:
    """Whoever watches the writer removes this, should the writer be killed."""
    return path.with_name(f".{path.name}.tmp")


@contextlib.contextmanager
def writing(path: Path, fps: float) -> Iterator[Callable[[Array], None]]:
    """Gives the function that adds a picture. `path` is replaced only if the block ends well."""
    check_name(path)
    draft, encoder = draft_of(path), None

    def add(picture: Array) -> None:
        nonlocal encoder
        with _reported(path):
            encoder = encoder or _Encoder(draft, path.suffix.lower() == ".gif", fps, picture)
            encoder.add(picture)

    try:
        yield add
        if encoder is None:
            raise UsageError("The env gave no picture, so there is no video.")
        with _reported(path):
            encoder.finish()
            draft.replace(path)
    finally:
        if encoder:
            with contextlib.suppress(OSError, av.FFmpegError):
                encoder.close()
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, av.FFmpegError) as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


class _Encoder:
    """The first picture sets the size."""

    def __init__(self, path: Path, gif: bool, fps: float, first: Array) -> None:
        zoom = -(-_LEAST_SIDE // max(first.shape[:2]))
        self._height, self._width = (side * zoom for side in first.shape[:2])
        # H.264's usual form halves the colours' resolution, so it needs even sides.
        self._padding = [(0, 0 if gif else side % 2) for side in (self._height, self._width)] + [(0, 0)]
        self._pictures, self._frames = 0, 0
        self._fps = Fraction(fps).limit_denominator(100)
        self._rate = min(self._fps, Fraction(_GIF_FPS)) if gif else self._fps
        # With the index at the front, a browser can start before it has the whole file.
        options = {} if gif else {"movflags": "+faststart"}
        self._file = av.open(str(path.absolute()), "w", "gif" if gif else "mp4", container_options=options)
        codec = "gif" if gif else "libx264" if "libx264" in av.codecs_available else "mpeg4"
        stream = self._file.add_stream(codec, self._rate, {} if gif else {"preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = np.pad(self._sized(first), self._padding).shape[:2]
        stream.pix_fmt, stream.thread_count = "pal8" if gif else "yuv420p", 1
        self._stream: Any = stream
        self._palettes = self._palette_filter() if gif else None

    def add(self, picture: Array) -> None:
        due = self._pictures * self._rate >= self._frames * self._fps
        self._pictures += 1
        if not due:
            return
        frame: Any = av.VideoFrame.from_ndarray(np.pad(self._sized(picture), self._padding, "edge"), "rgb24")
        frame.pts, frame.time_base = self._frames, 1 / self._rate
        self._frames += 1
        if self._palettes:
            self._filter(self._palettes, frame)
        else:
            self._file.mux(self._stream.encode(frame))

    def finish(self) -> None:
        if self._palettes:
            self._filter(self._palettes, None)
        self._file.mux(self._stream.encode(None))
        self.close()

    def close(self) -> None:
        self._file.close()

    def _sized(self, picture: Array) -> Array:
        return resized(picture, self._height, self._width)

    def _palette_filter(self) -> av.filter.Graph:
        """A palette for each frame, since one for the whole video would need all of it in memory."""
        graph = av.filter.Graph()
        source = graph.add(
            "buffer", f"video_size={self._width}x{self._height}:pix_fmt=rgb24:time_base={1 / self._rate}"
        )
        split, choose = graph.add("split"), graph.add("palettegen", "stats_mode=single")
        use = graph.add("paletteuse", "new=1:dither=none")
        source.link_to(split)
        split.link_to(use, 0, 0)
        split.link_to(choose, 1, 0)
        choose.link_to(use, 0, 1)
        use.link_to(graph.add("buffersink"))
        graph.configure()
        return graph

    def _filter(self, graph: av.filter.Graph, frame: av.VideoFrame | None) -> None:
        graph.push(frame)
        with contextlib.suppress(av.BlockingIOError, av.EOFError):  # It has nothing more for now.
            while True:
                self._file.mux(self._stream.encode(graph.pull()))
