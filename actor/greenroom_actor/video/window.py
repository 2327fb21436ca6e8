"""Shows pictures in a window, at the env's own frame rate."""

import os
import time
from collections.abc import Callable

import pygame

from greenroom_actor.video.playback import Closed
from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import UsageError

_FIRST_SIDE = 600  # A small picture is enlarged by a whole number, up to this.
_SHARE_OF_DESKTOP = 0.9
_POLL_SECONDS = 0.02


def need_display() -> None:
    """Without one, SDL falls back in silence on a driver that shows nothing."""
    if not hasattr(pygame, "Window"):
        raise UsageError("A window needs pygame-ce 2.5.2 or later in place of this pygame. Or use --video.")
    try:
        pygame.display.init()
        visible = pygame.display.get_driver() not in ("dummy", "offscreen", "evdev")
    except pygame.error:
        visible = False
    if not visible:
        driver = os.environ.get("SDL_VIDEODRIVER")
        raise UsageError(
            f"There is no display to open a window on{f' (SDL_VIDEODRIVER is {driver})' if driver else ''}. "
            "Record a video instead: add --video FILE.mp4."
        )


class Window:
    """It opens with the first picture. It is not pygame's `display`, which many envs use for themselves."""

    def __init__(self, title: str, fps: float, meanwhile: Callable[[], None]) -> None:
        self._title, self._period, self._meanwhile = title, 1 / fps, meanwhile
        self._window: pygame.Window | None = None
        self._due = 0.0

    def show(self, picture: Array) -> None:
        while (early := self._due - time.monotonic()) > 0:
            time.sleep(min(early, _POLL_SECONDS))
            self.handle_events()
        # After a slow step it goes on from now, and does not race to catch up.
        self._due = max(self._due, time.monotonic() - self._period / 2) + self._period
        image = pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        self._window = self._window or pygame.Window(self._title, _first_size(image), resizable=True)
        screen = self._window.get_surface()
        place = image.get_rect().fit(screen.get_rect())
        screen.fill("black")
        screen.blit(pygame.transform.scale(image, place.size), place)
        self._window.flip()

    def handle_events(self) -> None:
        """Raises Closed if the user has closed it."""
        self._meanwhile()
        for event in pygame.event.get() if self._window else ():
            escape = event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE
            if escape or event.type in (pygame.QUIT, pygame.WINDOWCLOSE):
                raise Closed

    def close(self) -> None:
        if self._window:
            self._window.destroy()
            self._window = None


def _first_size(image: pygame.Surface) -> tuple[int, int]:
    (width, height), (across, down) = image.get_size(), pygame.display.get_desktop_sizes()[0]
    room = _SHARE_OF_DESKTOP * min(across / width, down / height)
    zoom = min(max(1, _FIRST_SIDE // max(width, height)), room)
    return max(1, round(width * zoom)), max(1, round(height * zoom))
