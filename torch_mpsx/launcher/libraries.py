"""Settings that libraries with a closed list of devices need under the launcher."""

import os


def install() -> None:
    # accelerate, and with it the Trainer of transformers.
    os.environ.setdefault("ACCELERATE_TORCH_DEVICE", "mpsx")
