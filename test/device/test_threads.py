"""The kernels' threads, and Python's."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from helpers import assert_same, run_python

BUSY_THREADS = """
    import os, time, torch, torch_mpsx

    def nanoseconds():
        time.sleep(0.002)  # The kernel adds up the time of a thread when it stops running.
        tasks = os.listdir("/proc/self/task")
        return {t: int(open(f"/proc/self/task/{t}/schedstat").read().split()[0]) for t in tasks}

    leaf = torch.ones(1 << 21, device="mpsx", requires_grad=True)
    for count in (1, 3):
        torch.set_num_threads(count)
        for work in (lambda: leaf.nansum(), leaf.tanh, lambda: (leaf * leaf).sum().backward()):
            work()
            before = nanoseconds()
            for _ in range(30):
                work()
            spent = [total - before.get(task, 0) for task, total in nanoseconds().items()]
            print(sum(each > max(spent) / 50 for each in spent), end=" ")
"""


@pytest.mark.skipif(torch.mpsx.engine() != "host" or sys.platform != "linux", reason="host, /proc")
def test_native_delegated_and_backward_work_follow_set_num_threads():
    done = run_python(BUSY_THREADS, OMP_WAIT_POLICY="passive", OPENBLAS_NUM_THREADS="1")
    assert done.stdout.split() == ["1", "1", "1", "3", "3", "3"]


def test_four_python_threads_train_at_once():
    def train(seed, device):
        values = torch.randn(64, 16, generator=torch.Generator().manual_seed(seed)).to(device)
        weight = torch.zeros(16, device=device, requires_grad=True)
        for step in range(100):
            rows = values[: 20 + step % 40]
            loss = ((rows @ weight - rows.nansum(1)) ** 2).mean()
            (grad,) = torch.autograd.grad(loss, weight)
            weight = (weight - 0.05 * grad).detach().requires_grad_()
        return weight.detach()

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(train, range(4), ["mpsx"] * 4))
    for seed, result in enumerate(results):
        assert_same(result, train(seed, "cpu"), rtol=1e-4, atol=1e-5)


def test_ctrl_c_interrupts_training_and_the_device_still_works():
    script = """if True:
        import signal, torch, torch_mpsx
        signal.signal(signal.SIGINT, signal.default_int_handler)
        kept = leaf = torch.ones(300, 300, device="mpsx", requires_grad=True)
        stream, generator = torch.mpsx.Stream(), torch.Generator("mpsx")
        try:
            print("training", flush=True)
            while True:
                (leaf @ leaf).sum().backward()
        except KeyboardInterrupt:
            print(leaf.sum().item())
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        try:
            assert process.stdout.readline() == "training\n"
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60) == ("90000.0\n", "")
        finally:
            process.kill()
    assert process.returncode == 0
