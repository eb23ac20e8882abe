"""Summarises a year of sensor readings by the hour, on the CPU and on mpsx, with the same code."""

import time

import torch

import torch_mpsx

READINGS, SENSORS, HOUR = 2_000_000, 12, 3_600_000


def summarise(milliseconds: torch.Tensor, readings: torch.Tensor) -> list[torch.Tensor]:
    """The hours that have readings, each sensor's peak in them, and the coldest sensor of each."""
    hours, lengths = (milliseconds // HOUR).unique_consecutive(return_counts=True)
    missing = readings.isnan()
    means = readings.nansum(0) / (~missing).sum(0)
    anomalies = torch.where(missing, 0, readings - means)
    peaks = torch.segment_reduce(anomalies, "max", lengths=lengths)
    return [hours, peaks, peaks.argmin(1)]


def timed(device: str, *inputs: torch.Tensor) -> tuple[float, list[torch.Tensor]]:
    """The best of five runs."""
    inputs = tuple(tensor.to(device) for tensor in inputs)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        results = [result.cpu() for result in summarise(*inputs)]
        times.append(time.perf_counter() - start)
    return min(times), results


def main() -> None:
    torch.manual_seed(0)
    milliseconds = torch.randint(365 * 24 * HOUR, (READINGS,)).sort().values + 1_700_000_000_000
    readings = torch.randn(READINGS, SENSORS) * 5 + 15
    readings[torch.rand_like(readings) < 0.05] = torch.nan

    stock_seconds, expected = timed("cpu", milliseconds, readings)
    seconds, results = timed("mpsx", milliseconds, readings)
    torch.testing.assert_close(results, expected)
    on_device = milliseconds.to("mpsx"), readings.to("mpsx")
    with torch_mpsx.device.routes() as seen:
        summarise(*on_device)

    print(f"{READINGS:,} readings of {SENSORS} sensors, on {torch_mpsx.device.get_device_name()}\n")
    print(seen)
    print(f"\nAll {sum(result.numel() for result in results):,} results agree with the CPU's.")
    gain = stock_seconds / seconds
    print(f"cpu {stock_seconds * 1e3:.0f} ms, mpsx {seconds * 1e3:.0f} ms: {gain:.1f}x faster")


if __name__ == "__main__":
    main()
