"""`tahqiq fetch` downloads reciters."""

import re

from tahqiq import fetch as downloads
from tahqiq.cli.terminal import out, terminal_progress
from tahqiq.config import load_config
from tahqiq.config.find import find_config
from tahqiq.core.errors import ConfigError
from tahqiq.store import Store

_NAMES_SHOWN = 10


def folder_in(config_path: str | None) -> str:
    """Returns the folder of the config's one source of reciters."""
    location = find_config(config_path)
    sources = load_config(location).sources if config_path or Store().stat(location) else ()
    folders = [source.path for source in sources if source.has_reciter_partitions]
    if len(folders) != 1:
        raise ConfigError("Say where the reciters go, with --to DIR.")
    return folders[0]


def parse_surahs(text: str) -> list[int]:
    surahs: list[int] = []
    for part in re.split(r"[,;،\s]+", re.sub(r"\s*[-–]\s*", "-", text).strip(",; ")):
        match = re.fullmatch(r"(\d{1,3})(?:-(\d{1,3}))?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else ()
        if not span:
            raise ConfigError(f"--surahs takes numbers and ranges, such as 1,93-114, not {part!r}.")
        surahs += span
    return surahs


def fetch(
    reciters: list[str],
    to: str,
    surahs: str | None,
    mirror: str | None,
    workers: int,
    *,
    accept_mismatch: bool = False,
) -> bool:
    """Returns whether every file asked for is now here."""
    wanted = parse_surahs(surahs) if surahs else []
    site = mirror or downloads.EVERYAYAH
    fetched = downloads.fetch(
        reciters,
        wanted,
        to,
        site,
        workers,
        progress=terminal_progress(),
        accept_mismatch=accept_mismatch,
    )
    for reciter in fetched.reciters:
        if not reciter.is_served:
            out.print(f"✗ {reciter.name}: {site} has no such folder. Check its name.", style="red")
            continue
        out.print(
            f"{reciter.name}: {reciter.downloaded:,} downloaded, {reciter.present:,} already here, "
            f"{reciter.unverified:,} unverified, in {reciter.folder}"
        )
        if reciter.missing:
            some = ", ".join(reciter.missing[:_NAMES_SHOWN])
            out.print(f"  The server lacks {len(reciter.missing):,}, such as {some}", style="red")
        for failure in reciter.failed:
            out.print(f"  {failure.name}: {failure.cause}", style="red")
    return fetched.is_complete
