"""Finds the devices that a model can run on."""

import re
from functools import cache

import torch

from tahqiq.core.errors import ConfigError
from tahqiq.core.progress import Progress

CPU = torch.device("cpu")

_BUSY_SHARE = 0.25


def choose_devices(asked: str, progress: Progress) -> list[torch.device]:
    """Returns the CPU, the one GPU that was named, or else all free GPUs of the newest kind.

    Other kinds round differently, so a clip's result would depend on the card that it fell to.
    """
    count = torch.cuda.device_count() if asked != "cpu" and torch.cuda.is_available() else 0
    number = asked.partition(":")[2]
    if asked.startswith("cuda") and int(number or 0) >= count:
        raise ConfigError(
            f"listen.device: {asked} was asked for, but torch {torch.__version__} finds "
            f"{count} GPUs. Use auto or cpu, or install torch for CUDA."
        )
    cards = [torch.device("cuda", index) for index in ([int(number)] if number else range(count))]
    if not cards:
        return [CPU]
    if not (usable := [card for card in cards if _has_kernels(card)]):
        fault = f"torch {torch.__version__} has no kernels for {_describe(cards[0])}"
        if asked != "auto":
            raise ConfigError(f"listen.device: {fault}. Install a build that has, or use cpu.")
        progress.say(f"Running on the CPU, as {fault}. To use it, install a build that has.")
        return [CPU]
    if not number and (busy := [card for card in usable if _is_busy(card)]) != usable:
        usable = [card for card in usable if card not in busy]
        cards = [card for card in cards if card not in busy]
        if names := ", ".join(map(_describe, busy)):
            progress.say(f"Other programs are using {names}, so that is left to them.")
    kind = torch.cuda.get_device_name(max(usable, key=torch.cuda.get_device_capability))
    chosen = [card for card in usable if torch.cuda.get_device_name(card) == kind]
    if others := ", ".join(_describe(card) for card in cards if card not in chosen):
        progress.say(f"Only one kind of GPU is used, the {kind}. This leaves out {others}.")
    return chosen


@cache
def cpu_has(feature: str) -> bool:
    """Tells whether the processor has an instruction set, by LLVM's name for it."""
    from llvmlite import binding

    try:
        return bool(binding.get_host_cpu_features().get(feature))
    except RuntimeError:  # LLVM cannot read them on every system.
        return False


def _is_busy(card: torch.device) -> bool:
    """Tells whether other programs hold much of its memory, or all of the card."""
    try:
        free, total = torch.cuda.mem_get_info(card)
    except RuntimeError:  # It is in exclusive mode, or too full to open.
        return True
    return bool(total - free - torch.cuda.memory_reserved(card) > _BUSY_SHARE * total)


def _has_kernels(card: torch.device) -> bool:
    """Machine code serves its own generation from its version on, and PTX all later cards."""
    capability = torch.cuda.get_device_capability(card)
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not builds or any(  # A build for ROCm names none of these.
        (int(major), int(minor)) <= capability
        and (form == "compute" or int(major) == capability[0])
        for form, major, minor in builds
    )


def _describe(card: torch.device) -> str:
    major, minor = torch.cuda.get_device_capability(card)
    return f"{card} ({torch.cuda.get_device_name(card)}, compute capability {major}.{minor})"
