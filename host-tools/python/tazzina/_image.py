"""Flash images: building, loading and using them."""

import html
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _frameworks
from ._command import Arrays, Error, StrPath, Workspace, parse, read_arrays

Data = ArrayLike | Mapping[str, ArrayLike] | StrPath

FLASHER_FORMATS = {".elf", ".hex", ".uf2"}


class Image:
    """A flash image, from `build` or `load`. `bytes(image)` is what a device reads."""

    __module__ = "tazzina"

    def __init__(self, contents: bytes, name: str, summary: str = "") -> None:
        self._contents = contents
        self._summary = summary
        self.name = name
        """What the report and the exported C call it."""

    @cached_property
    def info(self) -> dict[str, Any]:
        """What `tazzina inspect --json` prints."""
        with Workspace() as workspace:
            return parse(workspace.run("inspect", self._file(workspace), json=True))

    def run(self, x: Data, **flags: Any) -> Arrays:
        """Runs the model on an array, or on a dict of them by name. Gives each output by name."""
        with Workspace() as workspace:
            outputs = workspace.folder / "outputs.npz"
            given = workspace.file("input", x)
            workspace.run("run", self._file(workspace), input=given, o=outputs, **flags)
            return read_arrays(outputs)

    def evaluate(
        self, x: Data | None = None, y: ArrayLike | None = None, **flags: Any
    ) -> dict[str, Any]:
        """Scores the model on `x` and its targets `y`, or on the image's own examples."""
        if x is not None:
            flags["data"] = x if y is None else (x, self._as_numbers(y))
        with Workspace() as workspace:
            return parse(workspace.run("eval", self._file(workspace), json=True, **flags))

    def bench(self, **flags: Any) -> dict[str, Any]:
        """Measures one inference on the device that `qemu` or `port` names."""
        with Workspace() as workspace:
            return parse(workspace.run("bench", self._file(workspace), json=True, **flags))

    def save(self, path: StrPath, board: StrPath | None = None) -> None:
        """Writes the image. A .hex, .uf2 or .elf file puts it where `board` has its image."""
        if Path(path).suffix.lower() not in FLASHER_FORMATS:
            Path(path).write_bytes(self._contents)
            return
        with Workspace() as workspace:
            workspace.run("flash", self._file(workspace), image_only=True, board=board, o=path)

    def export(self, folder: StrPath, **flags: Any) -> None:
        """Writes the C library, its header and the image, for the core that `core` names."""
        # `for` is a reserved word, so it is spelt `for_`.
        flags["for"] = flags.pop("for_", flags.get("for"))
        with Workspace() as workspace:
            workspace.run("export", self._file(workspace), o=folder, **flags)

    def report(self, **flags: Any) -> str:
        """The HTML page about the image. With `qemu` or `port` it has each layer's time."""
        with Workspace() as workspace:
            page = workspace.folder / "report.html"
            workspace.run("report", self._file(workspace), output=page, **flags)
            return page.read_text(encoding="utf-8")

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and the notebook's leave each other alone.
        return (
            f'<iframe sandbox srcdoc="{html.escape(self.report())}"'
            ' style="width:100%;height:40rem;border:0"></iframe>'
        )

    def __bytes__(self) -> bytes:
        return self._contents

    def __repr__(self) -> str:
        return f"<tazzina.Image {self.name!r}, {len(self._contents):,} bytes>"

    def __str__(self) -> str:
        return self._summary or repr(self)

    def _file(self, workspace: Workspace) -> Path:
        path = workspace.folder / f"{Path(self.name).name}.bin"
        path.write_bytes(self._contents)
        return path

    def _as_numbers(self, y: ArrayLike) -> ArrayLike:
        """Replaces the names of the image's classes by their positions."""
        positions = {name: at for at, name in enumerate(self.info["classes"])}
        labels = np.asarray(y)
        if labels.dtype.kind in "OU" and all(label in positions for label in labels.flat):
            return np.reshape([positions[label] for label in labels.flat], labels.shape)
        return y


def build(model: Any = None, *, example: Any = None, **flags: Any) -> Image:
    """Makes a flash image of a model's file, or of a Keras, PyTorch or scikit-learn model.

    PyTorch's exporter needs an input to trace the model with: `example`, or else the first of
    `calibrate`.
    """
    is_file = isinstance(model, str | os.PathLike)
    with Workspace() as workspace:
        if is_file:
            files = [_frameworks.readable(os.fspath(model), workspace.folder)]
        elif model is not None:
            files = [_frameworks.export(model, example, flags.get("calibrate"), workspace.folder)]
        else:
            files = []
        path = workspace.folder / "image.bin"
        summary = workspace.run("build", *files, o=path, **flags)
        name = flags.get("name") or (Path(model).stem if is_file else "model")
        return Image(path.read_bytes(), name, summary.rstrip())


def load(path: StrPath) -> Image:
    """Reads and checks a flash image."""
    with Workspace() as workspace:
        info = parse(workspace.run("inspect", path, json=True))
    if "checksum" not in info:
        raise Error(f"{path}: this is not a flash image\nhelp: make one of it with tazzina.build")
    return Image(Path(path).read_bytes(), Path(path).stem)


def features(prep: StrPath, samples: ArrayLike, **flags: Any) -> NDArray[Any]:
    """The features that a device computes from a recording, or from each along axis 0."""
    with Workspace() as workspace:
        path = workspace.folder / "features.npz"
        workspace.run("features", prep, workspace.file("samples", samples), o=path, **flags)
        return next(iter(read_arrays(path).values()))
