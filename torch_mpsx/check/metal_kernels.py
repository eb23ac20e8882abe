"""Compiles every Metal kernel, and compares it with the host engine.

OpInfo's samples are too small to reach the kernels for long rows, long segments or 64-bit offsets.
"""

from collections.abc import Sequence

from torch_mpsx import _C


def check(names: Sequence[str] = ()) -> int:
    """Prints a line for each strategy and each failure, and gives the number of failures."""
    strategies: dict[str, list[str]] = {}
    for name in names or _C.kernel_names("metal"):
        strategies.setdefault(name.partition("_")[0], []).append(name)
    failed = 0
    for strategy, members in strategies.items():
        has_run = []
        for name in members:
            try:
                has_run.append(_C.check_metal_kernel(name))
            # Apple's compiler refuses with a SyntaxError.
            except (RuntimeError, SyntaxError) as error:
                failed += 1
                print(f"    {name} FAILED: {error}")
        unused = has_run.count(False)
        print(
            f"Metal kernels {strategy:<16} {sum(has_run):>4} of {len(members):>4} agree with the "
            "host engine" + f"; {unused} that no operator launches only compiled" * bool(unused),
            flush=True,
        )
    return failed
