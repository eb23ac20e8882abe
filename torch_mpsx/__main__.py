"""The command line: python -m torch_mpsx."""

import argparse
import platform
import sys

import torch

import torch_mpsx
from torch_mpsx import bench, check, device, launcher


def info(_: argparse.Namespace) -> int:
    facts = {
        "torch-mpsx": torch_mpsx.__version__,
        "torch": torch.__version__,
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "engine": device.engine(),
        "device": device.get_device_name(),
        "threads": torch.get_num_threads(),
        "memory": f"{device.mem_get_info()[1] / 2**30:.1f} GiB",
    }
    for name, value in facts.items():
        print(f"{name:<11} {value}")
    return 0


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m torch_mpsx")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("info", help="show the versions and the engine").set_defaults(run=info)
    check.add_command(commands.add_parser("check", help="compare operators with the CPU"))
    bench.add_command(commands.add_parser("bench", help="time mpsx, stock torch and other peers"))
    launcher.add_command(commands.add_parser("run", help="run a CUDA or MPS script on mpsx"))
    options = parser.parse_args(arguments)
    status: int = options.run(options)
    return status


if __name__ == "__main__":
    sys.exit(main())
