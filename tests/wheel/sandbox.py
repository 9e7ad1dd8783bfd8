"""What the wheel's tests share. `run` starts them."""

import contextlib
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np

TESTS = Path(__file__).resolve().parent.parent
CASES = TESTS / "tflite/cases"
CONVOLUTIONS = CASES / "conv-same-stride2"


class Sandbox(unittest.TestCase):
    """Each test runs in an empty folder."""

    def setUp(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.enterContext(contextlib.chdir(folder))

    def call(self, line: str, *more: object, status: int = 0) -> str:
        """What a program prints: its results, or its error where it must fail."""
        words = [*line.split(), *map(str, more)]
        done = subprocess.run(words, capture_output=True, encoding="utf-8", check=False)
        self.assertEqual(done.returncode, status, f"{words}\n{done.stdout}\n{done.stderr}")
        return done.stderr if status else done.stdout

    def assert_same(self, found: dict[str, Any], expected: dict[str, Any]) -> None:
        self.assertEqual(found.keys(), expected.keys())
        for name, array in expected.items():
            np.testing.assert_array_equal(found[name], array, strict=True)


def arrays(path: Path | str) -> dict[str, Any]:
    with np.load(path) as archive:
        return dict(archive)
