"""Spreads a forecast's batches over torch's threads. Its operations are too small to share."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import torch
from threadpoolctl import ThreadpoolController

# Python runs one thread at a time between operations, so more threads or fewer windows lose.
MOST_THREADS, LEAST_WINDOWS = 4, 16


def useful_threads(windows: int) -> int:
    return max(min(torch.get_num_threads(), MOST_THREADS, windows // LEAST_WINDOWS), 1)


def in_parallel[Part, Result](
    work: Callable[[Part], Result], parts: Sequence[Part]
) -> list[Result]:
    """In float32 and without gradients, also within a validation step under mixed precision."""
    threads = torch.get_num_threads()
    with _blas().limit(limits=1):
        if threads == 1 or len(parts) == 1:
            return [_plainly(work, part) for part in parts]
        workers = min(threads, MOST_THREADS, len(parts))
        pool = ThreadPoolExecutor(workers, "nf_timexer", _take, (threads // workers,))
        try:
            return list(pool.map(partial(_plainly, work), parts))
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)  # or new threads would start with the workers' number


def _take(threads: int) -> None:
    torch.get_num_threads()  # a thread's first call resets its number
    torch.set_num_threads(threads)


def _plainly[Part, Result](work: Callable[[Part], Result], part: Part) -> Result:
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        return work(part)


@cache
def _blas() -> ThreadpoolController:
    """NumPy's own threads would compete with these."""
    return ThreadpoolController().select(user_api="blas")
