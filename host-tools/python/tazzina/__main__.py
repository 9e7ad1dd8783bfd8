"""The `tazzina` command."""

import signal
import sys

from . import _native


def main() -> int:
    arguments = sys.argv[1:]
    # The command installs a handler of its own, but only where there is none.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    has_keras = any(word.lower().endswith(".keras") for word in arguments)
    if has_keras and arguments[0] in ("build", "inspect"):
        return _with_keras(arguments)
    return _native.main(arguments)


def _with_keras(arguments: list[str]) -> int:
    from . import _frameworks
    from ._command import Error, Workspace

    try:
        with Workspace() as workspace:
            files = [_frameworks.readable(word, workspace.folder) for word in arguments]
            return _native.main(files)
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
