import os

from hypothesis import HealthCheck, settings

import torch_mpsx  # noqa: F401

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    # The slower ways of running the tests, such as on the emulator, lower it.
    max_examples=int(os.environ.get("EXAMPLES", 100)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--every-install", action="store_true", help="also do four cold builds")


def pytest_configure(config):
    config.addinivalue_line("markers", "every_install: runs only with --every-install")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--every-install"):
        items[:] = [item for item in items if not item.get_closest_marker("every_install")]
