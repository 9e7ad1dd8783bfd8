"""Makes cameras.npz and cameras.json: small frames of noise, and what OpenCV makes of them."""

import itertools
import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np

BYTES = {"gray": 1, "rgb888": 3, "rgb565": 2, "rgb565-be": 2, "yuyv": 2}
FILTERS = {"area": cv2.INTER_AREA, "bilinear": cv2.INTER_LINEAR, "nearest": cv2.INTER_NEAREST}
# The height and width of a frame, then of the result: smaller, larger, both at once, the same.
SIZES = [((21, 30), (8, 8)), ((5, 4), (9, 13)), ((23, 6), (7, 10)), ((6, 8), (6, 8))]


def decode(raw: np.ndarray, form: str) -> np.ndarray:
    if form == "gray":
        return cv2.cvtColor(raw, cv2.COLOR_GRAY2RGB)
    if form == "yuyv":
        u, v = (np.repeat(raw[:, start::2, 1], 2, axis=1) for start in (0, 1))
        return cv2.cvtColor(np.dstack([raw[..., 0], v, u]), cv2.COLOR_YCrCb2RGB)
    if form == "rgb888":
        return raw
    # OpenCV leaves the low bits 0.
    rgb = cv2.cvtColor(raw[..., ::-1] if form.endswith("be") else raw, cv2.COLOR_BGR5652RGB)
    return rgb | rgb >> np.array([5, 6, 5], np.uint8)


def largest_within(bounds: tuple[int, ...], model: tuple[int, ...]) -> tuple[int, ...]:
    scale = min(bound / side for bound, side in zip(bounds, model, strict=True))
    return tuple(int(side * scale + 0.5) for side in model)


def middle(picture: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    top, left = ((picture.shape[axis] - size[axis]) // 2 for axis in (0, 1))
    return picture[top : top + size[0], left : left + size[1]]


def fitted(picture: np.ndarray, size: tuple[int, ...], fit: str, resize: str) -> np.ndarray:
    if fit == "crop":
        picture = middle(picture, largest_within(picture.shape[:2], size))
    filled = largest_within(size, picture.shape[:2]) if fit == "pad" else size
    result = np.zeros(size + picture.shape[2:], np.uint8)
    middle(result, filled)[:] = cv2.resize(picture, filled[::-1], interpolation=FILTERS[resize])
    return result


random = np.random.default_rng(1)
ways = itertools.product(SIZES, ["crop", "stretch", "pad"], FILTERS)
colours = itertools.cycle([("rgb", 3), ("bgr", 3), ("rgb", 1), ("rgb", 3)])
tables: list[dict[str, object]] = []
arrays: dict[str, Any] = {}
for ((frame, size), fit, resize), form, (order, channels) in zip(
    ways, itertools.cycle(BYTES), colours, strict=False
):
    raw = random.integers(0, 256, (*frame, BYTES[form]), np.uint8)
    picture = decode(raw, form)
    if channels == 1:
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    result = fitted(picture[..., ::-1] if order == "bgr" else picture, size, fit, resize)
    arrays |= {f"frame_{len(tables)}": raw, f"result_{len(tables)}": result}
    keys = {"height": frame[0], "width": frame[1], "format": form, "fit": fit, "resize": resize}
    tables.append(keys | {"order": order, "size": [*size, channels]})

here = Path(__file__).parent
np.savez_compressed(here / "cameras.npz", **arrays)
(here / "cameras.json").write_text("[\n" + ",\n".join(map(json.dumps, tables)) + "\n]\n")
