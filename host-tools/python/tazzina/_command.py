"""Runs the command in this process, with Python's values as its flags and files."""

import json
import logging
import os
import tempfile
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _native

StrPath = str | os.PathLike[str]
Arrays = dict[str, NDArray[Any]]

# The flags whose value is a file of arrays. Elsewhere an array is a list of numbers.
ARRAY_FLAGS = {"calibrate", "constant", "data", "input", "tensors", "weights"}

# The frames between a warning and the user's code: `run`, and the function that they called.
WARNING_DEPTH = 3


class Error(Exception):
    """Refused input or a failed check. Its text is the command's."""

    __module__ = "tazzina"


class Workspace:
    """A temporary folder for the files that commands read and write."""

    def __enter__(self) -> Self:
        self._temporary = tempfile.TemporaryDirectory(prefix="tazzina-", ignore_cleanup_errors=True)
        self.folder = Path(self._temporary.name)
        return self

    def __exit__(self, *_: object) -> None:
        self._temporary.cleanup()

    def run(self, command: str, *files: StrPath, **flags: Any) -> str:
        """Gives what the command prints. Its notes go to the logger `tazzina`."""
        words = [word for name, value in flags.items() for word in self._words(name, value)]
        results, notes, cautions, error = _native.call(
            [command, *words, "--", *(os.fspath(it) for it in files)]
        )
        for note in notes:
            logging.getLogger("tazzina").info("%s", self._without_folder(note))
        for caution in cautions:
            warnings.warn(self._without_folder(caution), stacklevel=WARNING_DEPTH)
        if error is not None:
            raise Error(self._without_folder(error))
        return self._without_folder(results)

    def _without_folder(self, text: str) -> str:
        return text.replace(f"{self.folder}{os.sep}", "")

    def _words(self, name: str, value: Any) -> list[str]:
        flag = "-o" if name == "o" else "--" + name.replace("_", "-")
        if value is None or isinstance(value, bool):
            return [flag] if value else []
        return [f"{flag}={text}" for text in self._values(name, value)]

    def _values(self, name: str, value: Any) -> list[str]:
        """The text for each time that the flag is given."""
        if isinstance(value, str | os.PathLike):
            return [os.fspath(value)]
        if isinstance(value, Mapping) and (name == "constant" or not _holds_arrays(name, value)):
            return [f"{key}={','.join(self._values(name, item))}" for key, item in value.items()]
        if name == "labels":
            path = self._new_path(name, ".txt")
            path.write_text("".join(f"{label}\n" for label in value), encoding="utf-8")
            return [str(path)]
        if isinstance(value, list | tuple) and all(
            isinstance(it, str | os.PathLike) for it in value
        ):
            return [os.fspath(item) for item in value]
        if name in ARRAY_FLAGS or np.ndim(value) > 1:
            return [str(self.file(name, value))]
        return [",".join(map(str, np.ravel(value)))]

    def file(self, name: str, data: Any) -> Path:
        """A file with `data`: an array, a tuple `(x, y)`, or arrays by name. A path stays one."""
        if isinstance(data, str | os.PathLike):
            return Path(data)
        if isinstance(data, tuple) and len(data) == 2:
            x, y = data
            data = {**(x if isinstance(x, Mapping) else {"x": x}), "y": y}
        if not isinstance(data, Mapping):
            path = self._new_path(name, ".npy")
            np.save(path, numbers(data, name))
            return path
        path = self._new_path(name, ".npz")
        # `np.savez` would take an array called "file" for its own argument.
        with zipfile.ZipFile(path, "w") as archive:
            for key, array in data.items():
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    np.save(member, numbers(array, f"{name}[{key!r}]"))
        return path

    def _new_path(self, name: str, suffix: str) -> Path:
        earlier = len(list(self.folder.glob(f"{name}*{suffix}")))
        return self.folder / f"{name}{earlier or ''}{suffix}"


def _holds_arrays(name: str, value: Mapping[Any, Any]) -> bool:
    """Whether a dict is one file's arrays, and not a value for each NAME of `--flag NAME=VALUE`."""
    is_apart = any(isinstance(item, str | os.PathLike | tuple | Mapping) for item in value.values())
    return name in ARRAY_FLAGS and not is_apart


def numbers(data: Any, name: str) -> NDArray[Any]:
    """`data` as an array. It may be another library's, such as a tensor or a data frame."""
    array = np.asarray(data.detach().cpu() if hasattr(data, "detach") else data)
    if array.dtype.kind not in "biuf":
        raise Error(
            f"{name} holds {array.dtype}, and not numbers\n"
            "help: give an array of numbers; a class is its position among the labels"
        )
    return array


def read_arrays(path: Path) -> Arrays:
    with np.load(path) as archive:
        return dict(archive)


def parse(report: str) -> dict[str, Any]:
    return dict(json.loads(report))
