from pathlib import Path

def use_prebuilt(folder: Path) -> None: ...
def main(arguments: list[str]) -> int:
    """Runs a command as the whole process, and gives its exit status."""

def call(arguments: list[str]) -> tuple[str, list[str], list[str], str | None]:
    """Runs a command, and gives its results, notes, warnings and error."""
