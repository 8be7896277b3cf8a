"""The notebooks and sample data: at the top of a checkout, or inside the wheel."""

from pathlib import Path


def bundled(name: str) -> Path:
    package = Path(__file__).parents[1]
    installed = package / "bundled" / name
    return installed if installed.exists() else package.parents[1] / name
