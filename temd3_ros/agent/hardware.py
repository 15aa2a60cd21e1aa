"""Choosing the device, the precision and the number of threads from the machine."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.process import usable_cores
from temd3_ros.core.settings import Settings

# Below this many multiplications in a network's largest layer, sharing one out costs more than
# it saves, and the core is better left to the simulator.
_PARALLEL_WORK = 12_000_000
_MAX_THREADS = 4
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_AVAILABLE_THREADS = torch.get_num_threads()


def choose_device(settings: Settings) -> torch.device:
    """`auto` is the processor: the one device that is known to work, and these networks are small."""
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise Temd3Error("device is 'cuda', but this torch finds no CUDA device")
    return torch.device("cuda" if settings.device == "cuda" else "cpu")


def choose_precision(settings: Settings, device: torch.device) -> torch.dtype:
    if settings.precision != "auto":
        return torch.bfloat16 if settings.precision == "bfloat16" else torch.float32
    # Emulated bfloat16 is many times slower than float32.
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def choose_threads(settings: Settings) -> int:
    if settings.threads:
        return settings.threads
    work = settings.batch_size * max(settings.hidden) ** 2
    return min(_AVAILABLE_THREADS, _MAX_THREADS) if work >= _PARALLEL_WORK else 1


def uses_every_core(settings: Settings) -> bool:
    """Whether the update's threads, which wait for each other, leave no core for a simulator."""
    return choose_device(settings).type == "cpu" and choose_threads(settings) >= max(usable_cores(), 2)


@contextmanager
def fitting_in_memory(settings: Settings) -> Iterator[None]:
    """Turn a failed allocation into a message."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On a processor, torch raises a plain RuntimeError.
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "allocate memory" not in str(error):
            raise
        raise Temd3Error(
            f"out of memory with hidden={list(settings.hidden)}, batch_size={settings.batch_size} and "
            f"replay_size={settings.replay_size}; lower them"
        ) from None


def reuse_freed_memory() -> None:
    """glibc hands an update's temporaries back to the kernel, and faults them in again for the next."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
