"""Streams and events."""

import contextlib

import torch

from torch_mpsx._patch import constructor
from torch_mpsx.device.devices import DeviceLike, index_of


class Stream(torch.Stream):
    def __new__(cls, device: DeviceLike = None, priority: int = 0, **handle: int) -> "Stream":
        if handle:
            return super().__new__(cls, **handle)
        on = torch.device("mpsx", index_of(device))
        return super().__new__(cls, on, priority=priority)


def _event(
    enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
) -> torch.Event:
    """A torch.Event on mpsx."""
    return torch.Event(
        "mpsx", enable_timing=enable_timing, blocking=blocking, interprocess=interprocess
    )


# The methods of torch.Event refuse an instance of a subclass.
Event = constructor("Event", torch.Event, _event)


def current_stream(device: DeviceLike = None) -> Stream:
    found = torch.accelerator.current_stream(index_of(device))
    return Stream(
        stream_id=found.stream_id, device_index=found.device_index, device_type=found.device_type
    )


def default_stream(device: DeviceLike = None) -> Stream:
    current = current_stream(device)
    return Stream(stream_id=0, device_index=current.device_index, device_type=current.device_type)


def set_stream(stream: torch.Stream | None) -> None:
    if stream is not None:
        torch.accelerator.set_stream(stream)


def stream(stream: torch.Stream | None) -> contextlib.AbstractContextManager[object]:
    """Makes a stream the current one inside a `with` block."""
    return contextlib.nullcontext() if stream is None else stream
