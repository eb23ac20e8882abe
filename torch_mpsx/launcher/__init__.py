"""Runs scripts that were written for CUDA or MPS on mpsx, unchanged."""

import argparse
import atexit
import functools
import os
import sys
from pathlib import Path

from torch_mpsx import device

# Both pass to child processes. The second holds the id of the process that the user started.
REDIRECT = "MPSX_REDIRECT"
REPORT = "MPSX_REPORT"
# On the module search path, this makes `import torch` import torch_mpsx.
SITE = str(Path(__file__).with_name("site"))


def _pass_on() -> None:
    os.environ[REDIRECT] = os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "1"
    paths = os.environ.get("PYTHONPATH")
    if not paths or SITE not in paths.split(os.pathsep):
        os.environ["PYTHONPATH"] = paths + os.pathsep + SITE if paths else SITE


@functools.cache
def redirect() -> None:
    """From now on "cuda" and "mps" mean mpsx, in this process and in those that it starts."""
    from torch_mpsx.launcher import arguments, modules

    _pass_on()
    arguments.install()
    modules.install()
    # transformers would look for prebuilt kernels, and refuses a device that has none.
    os.environ.setdefault("USE_HUB_KERNELS", "0")


def resume() -> None:
    """Does what the process that started this one asked for."""
    if os.environ.get(REDIRECT) == "1":
        redirect()
    if REPORT in os.environ:
        counting = device.routes()
        atexit.register(_report, counting.__enter__(), counting)


def _report(seen: device.Routes, _keeps_counting: object) -> None:
    if seen.native or seen.delegated or seen.copied:
        title = f"Operators on mpsx ({device.engine()} engine), process {os.getpid()}:"
        print(title, seen, sep="\n", file=sys.stderr)
    elif os.environ.get(REPORT) == str(os.getpid()):
        print(f"No operator ran on mpsx in process {os.getpid()}.", file=sys.stderr)


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--report] (SCRIPT | -m MODULE) [ARGS ...]"
    parser.add_argument("--report", action="store_true", help="at exit, print what ran where")
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module")
    parser.add_argument("script", nargs=argparse.REMAINDER, help="the script and its arguments")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    """Becomes a fresh Python, so that all else is exactly as under `python`."""
    if options.module:
        # argparse ends a remainder at "--", and gives the rest to the next.
        command = ["-m", *options.module, *options.script]
    elif options.script:
        command = options.script
    else:
        print("error: give a script, or -m and a module", file=sys.stderr)
        return 2
    _pass_on()
    if options.report:
        os.environ[REPORT] = str(os.getpid())
    os.execv(sys.executable, [sys.executable, *command])
