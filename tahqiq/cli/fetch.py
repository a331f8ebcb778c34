"""`tahqiq fetch` downloads reciters."""

import re

from pydantic import TypeAdapter, ValidationError

from tahqiq.cli.terminal import out, terminal_progress
from tahqiq.config import load_config
from tahqiq.config.find import find_config
from tahqiq.config.recitations import Surahs
from tahqiq.core.errors import ConfigError
from tahqiq.fetch import everyayah
from tahqiq.store import Store


def folder_in(config_path: str | None) -> str:
    """Returns the folder of the config's one source of reciters."""
    location = find_config(config_path)
    sources = load_config(location).sources if config_path or Store().stat(location) else ()
    folders = [source.path for source in sources if source.has_reciter_partitions]
    if len(folders) != 1:
        raise ConfigError("Say where the reciters go, with --to DIR.")
    return folders[0]


def parse_surahs(text: str) -> list[int]:
    """Reads `1, 93-114` as a config's list of surahs is read."""
    parts = re.split(r"[,;،\s]+", re.sub(r"\s*[-–]\s*", "-", text).strip(",; "))
    try:
        return list(TypeAdapter(Surahs).validate_python(parts))
    except ValidationError as error:
        raise ConfigError(
            f"--surahs takes numbers and ranges from 1 to 114, such as 1,93-114, not {text!r}."
        ) from error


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
    site = mirror or everyayah.EVERYAYAH
    fetched = everyayah.fetch(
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
            names = ", ".join(reciter.missing)
            out.print(f"  The server lacks {len(reciter.missing):,}: {names}", style="red")
        for failure in reciter.failed:
            out.print(f"  {failure.name}: {failure.cause}", style="red")
    return fetched.is_complete
