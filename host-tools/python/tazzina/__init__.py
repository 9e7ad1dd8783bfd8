"""Turns trained networks into checked flash images, and runs them on Cortex-M.

Each function is a `tazzina` command, and its keywords are that command's flags.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from . import _native

_native.use_prebuilt(Path(__file__).resolve().parent / "prebuilt")

if TYPE_CHECKING:
    from ._command import Error
    from ._image import Image, build, features, load
else:

    def __getattr__(name: str) -> object:
        """Imports numpy on first use, since the command would start slowly with it."""
        if name not in __all__:
            raise AttributeError(f"module 'tazzina' has no attribute {name!r}")
        from . import _image

        return getattr(_image, name)

    def __dir__() -> list[str]:
        return __all__


__all__ = ["Error", "Image", "build", "features", "load"]
