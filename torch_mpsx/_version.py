"""The extension uses torch's C++ interface, which changes with every release."""

from pathlib import Path

import torch

_REBUILD = """In a checkout of torch-mpsx, run
    pip install --upgrade setuptools ninja
    pip install --no-build-isolation --no-deps --force-reinstall ."""


def require_matching_torch() -> None:
    note = Path(__file__).with_name("_built_for.txt")
    if not note.exists():
        raise ImportError(
            f"torch_mpsx was imported from {note.parent}, where it has not been built. "
            "Run `make build` there, or start Python in another directory to use an installed copy."
        )
    built_for = note.read_text(encoding="utf-8")
    running = torch.__version__.partition("+")[0]
    if built_for != running:
        raise ImportError(
            f"torch-mpsx was built for torch {built_for}, but this is torch {running}. "
            f"Install torch=={built_for}, or rebuild it for your torch. {_REBUILD}"
        )
