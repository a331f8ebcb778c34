"""Lays out public recordings as corpora that `tahqiq run` labels.

CLONES holds a git clone of each repository below, in a folder named OWNER+NAME. No voice that
benchmarks/blind.py tests on is in `train` or `tuning`.
"""

import argparse
import io
import random
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

import av

from benchmarks.harness import SHARED

_MANHUW = "musa11971+manhuw"
_READERS = "faraj-elahjal+quran-recitation-dataset"
_PER_AYAH = {
    "Lahdan": "quranstatic+ahmed-allhdan-1",
    "Akhdar": "quranstatic+ibrahim-alakhdar-2",
    "Salama": "quranstatic+yasser-salama-hadr-gapless-2",
}
_SURAHS = {
    "train": {
        "Khalafallah": ("Abdelrhman0911+Quran1", "audio"),
        "Shoqanebi": ("husseinshoqanebi+Quran", ""),
        "Tammar": ("alkarartech+quran-audio", "reciters/ maytham-altammar"),
        "Abba_Zaria": ("martavajmr+goni-abba-zaria", ""),
        "Ghamdi": ("AnifahmOlawale+gahmidi_part_two", "assets/audios"),
        "Sudais": ("alvaronobility+QuranAudio-Abdur-Rahman-as-Sudays", ""),
        "Lohaidan": ("emilbagirov30+Quran", "app/src/main/res/raw"),
        "Minshawi": ("opeyemiademon+quran-tahalim", ""),
        "Nufais": ("FarhaJamal+Quran-player", "sound"),
        "Qasim": ("kep-sticker+myquran", "qasm"),
        "Mazroey": ("kep-sticker+myquran", "mzroyee"),
        "Suwaid": ("mohamedkholy+Quran_teacher_app", "app/src/main/res/raw"),
        "Abdul_Basit": (_MANHUW, "audio/abdulbasit_abdulsamad"),
        "Jaber": (_MANHUW, "audio/ali_jaber"),
        "Abkar": (_MANHUW, "audio/idrees_abkr"),
        "Sobhi": (_MANHUW, "audio/islam_sobhi"),
        "Salimi": (_MANHUW, "audio/mansour_al_salimi"),
        "Abbad": (_MANHUW, "audio/fares_abbad"),
        "warsh/Husary": ("Op-Lib+hossari", "audio"),
    },
    "tuning": {
        "Alamaal": ("Alamaal+quran", ""),
        "Tunaiji": ("ajitiok+quran30Player", "assets"),
        "Muaiqly": (_MANHUW, "audio/maher_al_muaiqly"),
        "Otaibi": (_MANHUW, "audio/salman_al_otaibi"),
    },
}
"""Gives each voice's repository, and its folder there."""
_MINUTES = {"Abba_Zaria": 70, "Alamaal": 12, "Tunaiji": 8, "Muaiqly": 6, "Otaibi": 8}
"""These voices give other than the usual minutes."""
_BLIND = {
    "Per_Ayah": ("taha-majdlawi+werd_yawme_last_5_sections", "assets/audio/0[78][08]/*.opus"),
    "Studio": ("ruhmag27007-os+deenify-audio", "09[1-9].mp3"),
    "Telephone": ("TRKBKR+Quran-by-T4R1K", "assets/audio/09[1-9].mp3"),
    "Rahmoun": ("abderahmanrahmoun+quran-audio-apii", "09[013-8].mp3"),
}
"""These are for final figures alone. The first three do not name their reciters."""
_LONGEST_SECONDS = 720
_RESERVED_EVERY, _TUNING_EVERY, _COPY_OF_ANOTHER = 3, 7, 196


class Clones:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.paths = cache(self._paths)

    def _git(self, repository: str, *arguments: str) -> bytes:
        command = ["git", "-C", str(self._folder / repository), *arguments]
        return subprocess.run(command, check=True, capture_output=True).stdout

    def _paths(self, repository: str) -> list[PurePosixPath]:
        names = self._git(repository, "ls-tree", "-r", "-z", "--name-only", "HEAD").decode()
        return [PurePosixPath(name) for name in names.split("\0") if name]

    def read(self, repository: str, path: PurePosixPath | str) -> bytes:
        """Gives nothing for a file that the clone lacks."""
        try:
            return self._git(repository, "show", f"HEAD:{path}")
        except subprocess.CalledProcessError:
            return b""


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def _seconds(data: bytes) -> float:
    try:
        with av.open(io.BytesIO(data), metadata_errors="ignore") as container:
            return (container.duration or 0) / av.time_base
    except av.FFmpegError:
        return 0


def _surahs(
    clones: Clones, repository: str, folder: str, seconds: float
) -> Iterator[tuple[str, bytes]]:
    paths = [path for path in clones.paths(repository) if path.parent == PurePosixPath(folder)]
    random.Random(repository).shuffle(paths)
    for number, path in enumerate(paths):
        if path.suffix in (".mp3", ".m4a") and path.stem != "dua" and seconds > 0:
            data = clones.read(repository, path)
            if 0 < (length := _seconds(data)) <= _LONGEST_SECONDS:
                seconds -= length
                # Some repositories misnumber their surahs, so the name claims nothing.
                yield f"take_{number + 1000}x{path.suffix}", data


def _readers(clones: Clones, to: Path) -> None:
    blind = {int(path.name.split("-")[0]) for path in (SHARED / "readers").glob("*-1.*")}
    rows = {use: ["file,sura,aya,speaker"] for use in ("train", "tuning", "blind")}
    for path in clones.paths(_READERS):
        reader, _, take = path.stem.partition("-")
        if path.suffix not in (".aac", ".ogg") or not reader.isdecimal():
            continue
        number = int(reader)
        use = "blind" if number in blind else "train" if number % _TUNING_EVERY else "tuning"
        is_allowed = number % _RESERVED_EVERY and number != _COPY_OF_ANOTHER
        if is_allowed and (use == "blind" or take in ("1", "3")):
            _write(to / use / "readers" / path.name, clones.read(_READERS, path))
            rows[use].append(f"{path.name},83,1-3,reader{number}")
    for use, lines in rows.items():
        _write(to / use / "readers/labels.csv", "\n".join(lines).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("to", type=Path)
    parser.add_argument("--every", type=int, default=3, help="take one ayah in so many from a set")
    options = parser.parse_args()
    clones, to = Clones(options.clones), options.to
    for turn, (voice, repository) in enumerate(_PER_AYAH.items()):
        ayat = [path for path in clones.paths(repository) if path.suffix == ".mp3"]
        for path in ayat[2 * turn % options.every :: options.every]:
            _write(to / "train/reciters" / voice / path.name, clones.read(repository, path))
    for use, voices in _SURAHS.items():
        for voice, (repository, folder) in voices.items():
            minutes = _MINUTES.get(voice, 45)
            for name, data in _surahs(clones, repository, folder, 60 * minutes):
                _write(to / use / "reciters" / voice / name, data)
    _readers(clones, to)
    for voice, (repository, pattern) in _BLIND.items():
        for path in (path for path in clones.paths(repository) if path.match(pattern)):
            if data := clones.read(repository, path):
                _write(to / "blind" / voice / path.name, data)
    for use in _SURAHS:
        sources = "".join(
            f"  - {{name: {name}, kind: {kind}, path: {name}}}\n"
            for name, kind in (("reciters", "reciters"), ("readers", "crowd"))
        )
        config = f"output: out\nclips: {{max_duration: 18}}\nsources:\n{sources}"
        _write(to / use / "tahqiq.yaml", config.encode())


if __name__ == "__main__":
    main()
