"""Device time in torch.profiler."""

from typing import Any

import torch
from torch.profiler import ProfilerActivity

from torch_mpsx import _C
from torch_mpsx._patch import Function, wraps


def install() -> None:
    # We have no Kineto plug-in. This mode times each operator with a pair of events instead.
    @wraps(torch.autograd.profiler.profile, "__init__")
    def _(original: Function, profile: Any, *args: Any, **kwargs: Any) -> None:
        original(profile, *args, **kwargs)
        if getattr(profile, "use_device", None) == "mpsx" and profile.use_cpu:
            profile.profiler_kind = torch._C._profiler.ProfilerState.KINETO_PRIVATEUSE1_FALLBACK

    # On a CPU base that is the CPU time over again, so the default leaves it out.
    if _C.base_type() == "cpu":
        wraps(torch.profiler.profiler, "supported_activities")(
            lambda original: original() - {ProfilerActivity.PrivateUse1}
        )
