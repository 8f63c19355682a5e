"""A replacement for cv2.VideoCapture that delivers drawn frames in real time."""

import math
import time
from dataclasses import dataclass

import numpy as np
import pytest


@dataclass
class MockCamera:
    draw_rgb_frame: object
    # None is a camera that cannot be opened.
    frame_count: float | None
    read_count: int = 0
    is_released: bool = False

    def isOpened(self):
        return self.frame_count is not None

    def get(self, _):
        return 0

    def read(self):
        assert not self.is_released
        time.sleep(0.002)
        if self.read_count >= self.frame_count:
            return False, None
        self.read_count += 1
        return True, np.ascontiguousarray(self.draw_rgb_frame(self.read_count - 1)[..., ::-1])

    def release(self):
        self.is_released = True


def install_mock_camera(monkeypatch, draw_rgb_frame, frame_count=math.inf):
    cv2, camera = pytest.importorskip("cv2"), MockCamera(draw_rgb_frame, frame_count)
    open_file = cv2.VideoCapture
    monkeypatch.setattr(
        cv2,
        "VideoCapture",
        lambda source, *options: camera if isinstance(source, int) else open_file(source, *options),
    )
    return camera
