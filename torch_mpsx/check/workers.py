"""Checks operators in worker processes, so that a crash or a hang costs only that operator."""

import multiprocessing
import os
import queue
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

import torch

from torch_mpsx.check.report import Difference, Report

Checker = Callable[[str, int | None], Report]
TIMEOUT_SECONDS = 900


def _check(name: str, samples: int | None) -> Report:
    from torch_mpsx.check.operators import check_operator

    return check_operator(name, samples)


def _serve(connection: Connection, check: Checker, samples: int | None) -> None:
    torch.set_num_threads(1)
    while name := connection.recv():
        connection.send(check(name, samples))


class _Worker:
    """Starts its process when first asked, and again after losing it."""

    def __init__(self, check: Checker, samples: int | None) -> None:
        self._arguments = (check, samples)
        self._process: multiprocessing.process.BaseProcess | None = None

    def check(self, name: str) -> Report:
        if self._process is None:
            # Never fork: importing OpInfo initialises CUDA, which a forked child cannot use.
            context = multiprocessing.get_context("spawn")
            self._connection, theirs = context.Pipe()
            self._process = context.Process(
                target=_serve, args=(theirs, *self._arguments), daemon=True
            )
            self._process.start()
            theirs.close()
        try:
            self._connection.send(name)
            if self._connection.poll(TIMEOUT_SECONDS):
                report: Report = self._connection.recv()
                return report
            detail = f"no answer in {TIMEOUT_SECONDS} seconds"
        except (EOFError, OSError):
            self._process.join()
            detail = f"the worker ended with status {self._process.exitcode}"
        self.stop()
        return Report(name, differences=[Difference(name, "crash", "any", detail)])

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.join()


def check_in_workers(
    names: list[str], samples: int | None = None, jobs: int | None = None, check: Checker = _check
) -> Iterator[Report]:
    """Yields a report for each name, in order."""
    workers = [_Worker(check, samples) for _ in range(max(1, jobs or os.cpu_count() or 1))]
    idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def check_one(name: str) -> Report:
        worker = idle.get()
        try:
            return worker.check(name)
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(len(workers))
    try:
        yield from pool.map(check_one, names)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.stop()
