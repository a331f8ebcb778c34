"""Checking labels and transcribing, against faster-whisper with whisper-base on the same cores.

faster-whisper runs at its quickest: int8, greedy, with no timestamps and no second tries, and with
one single-threaded worker on each core. Its copy of the weights is converted once, and kept.
Given the names of models, it compares those as listeners instead.
"""

import hashlib
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from faster_whisper import WhisperModel, decode_audio
from huggingface_hub import cached_assets_path
from rapidfuzz.distance import Levenshtein

from benchmarks.harness import SHARED, best_of, show
from tahqiq.audio.decode import decode
from tahqiq.audio.measure import measure
from tahqiq.config.listen import ListenConfig
from tahqiq.core.clips import Claim, Clip, Numbering, Riwaya
from tahqiq.core.items import Blob
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.core.progress import Progress
from tahqiq.listen.files import find_model
from tahqiq.listen.interface import SAMPLE_RATE, Query, Wave
from tahqiq.listen.load import open_aligner, open_listener
from tahqiq.quran.spelling import folded, skeleton
from tahqiq.quran.text import Passage, ayah_count, spoken, words_at
from tahqiq.stages.recitations import FOR_CLAIMS
from tests.builders import make_config, make_context

CONFIG = ListenConfig(device="cpu")
CLIPS = 40


@dataclass(frozen=True)
class Case:
    clip: Clip
    wave: Wave
    texts: tuple[str, ...]
    """The ayah, the one before, the one after, and both pairs."""


def read_cases(count: int) -> list[Case]:
    """Evenly spread over the Hafs reciters' ayat of surahs 93 to 114 that have two neighbours."""
    ayat = [
        (path, int(path.stem[:3]), int(path.stem[3:]))
        for path in sorted((SHARED / "reciters").glob("*/[01]*.mp3"))
    ]
    ayat = [one for one in ayat if one[1] >= 93 and 1 < one[2] < ayah_count(one[1], Numbering.HAFS)]
    return [read_case(*ayat[index * len(ayat) // count]) for index in range(count)]


def read_case(path: Path, sura: int, aya: int) -> Case:
    data = path.read_bytes()
    digest = hashlib.sha256(data).hexdigest()
    passages = [
        Passage(Numbering.HAFS, sura, aya + first, aya + last)
        for first, last in [(0, 0), (-1, -1), (1, 1), (-1, 0), (0, 1)]
    ]
    return Case(
        Clip(
            id=str(path),
            source="src",
            blob=Blob(str(path)),
            sha256=digest,
            claim=Claim(riwaya=Riwaya.HAFS, sura=sura, aya=aya),
            sound=measure(data).sound,
        ),
        decode(data, SAMPLE_RATE).wave,
        tuple(spoken(words_at(passage.positions, Riwaya.HAFS)) for passage in passages),
    )


def open_peer(model: str = CONFIG.model) -> WhisperModel:
    files = find_model(model, None, Progress())
    folder = cached_assets_path("tahqiq", "faster-whisper") / files.revision
    if not (folder / "tokenizer.json").exists():
        from ctranslate2.converters import TransformersConverter

        converter = TransformersConverter(str(files.folder), copy_files=["tokenizer.json"])
        converter.convert(str(folder), quantization="int8", force=True)
    return WhisperModel(
        str(folder), device="cpu", compute_type="int8", cpu_threads=1, num_workers=core_count()
    )


def peer_transcribe(peer: WhisperModel, cases: list[Case]) -> list[str]:
    def one(case: Case) -> str:
        segments, _ = peer.transcribe(
            case.wave, language="ar", beam_size=1, temperature=0, without_timestamps=True
        )
        return "".join(segment.text for segment in segments)

    return list(map_threads(one, cases, core_count()))


def check_by_transcripts(cases: list[Case], transcripts: list[str]) -> int:
    """All of the peer's label check but the transcribing. Counts the right labels that it keeps."""
    list(map_threads(decode_audio, [case.clip.blob.path for case in cases], core_count()))
    kept = 0
    for case, heard in zip(cases, transcripts, strict=True):
        texts = map(skeleton, case.texts)
        own, *others = (Levenshtein.distance(skeleton(heard), text) / len(text) for text in texts)
        kept += own <= min(0.35, *others)
    return kept


def check_by_the_stages(clips: list[Clip]) -> int:
    """From the files to an empty cache: decoding, hearing, aligning and judging."""
    with tempfile.TemporaryDirectory() as folder:
        context, judged = (
            make_context(make_config(folder, "crowd", listen={"device": "cpu"})),
            clips,
        )
        for stage in FOR_CLAIMS:
            judged = stage.run(context, judged).rows
    return sum(bool(clip.label and not clip.label.repair and not clip.rejection) for clip in judged)


def error_rate(cases: list[Case], transcripts: list[str]) -> float:
    """Over the letters of a manifest's `text`, without spaces."""
    texts = [folded(case.texts[0]).replace(" ", "") for case in cases]
    heard = [folded(transcript).replace(" ", "") for transcript in transcripts]
    return 100 * sum(map(Levenshtein.distance, heard, texts)) / sum(map(len, texts))


def seconds_of(cases: list[Case]) -> float:
    return sum(len(case.wave) for case in cases) / SAMPLE_RATE


def against_the_peer() -> None:
    cases, ours, peer = read_cases(CLIPS), open_listener(CONFIG), open_peer()
    waves, seconds = [case.wave for case in cases], seconds_of(cases)
    queries = [Query(case.wave, case.texts[:1]) for case in cases]
    aligner, clips = open_aligner(CONFIG), [case.clip for case in cases]
    ours.score(queries[:2])
    ours.transcribe(waves[:2], "ar")
    check_by_the_stages(clips)
    peer_transcribe(peer, cases[:2])

    got = {}
    peer_time, rule_time, frames_time, stages_time, score_time, transcribe_time = best_of(
        2,
        lambda: got.update(theirs=peer_transcribe(peer, cases)),
        lambda: got.update(kept_by_them=check_by_transcripts(cases, got["theirs"])),
        lambda: aligner.frames(waves),
        lambda: got.update(kept=check_by_the_stages(clips)),
        lambda: ours.score(queries),
        lambda: got.update(ours=ours.transcribe(waves, "ar")),
    )
    errors, peer_errors = error_rate(cases, got["ours"]), error_rate(cases, got["theirs"])
    print(f"{aligner.identity}: {CLIPS} studio clips, {seconds:.0f} s, {core_count()} cores")
    show("faster-whisper", seconds / peer_time, "x real time")
    show("the aligner's frames", seconds / frames_time, "x real time")
    show("hearing and judging, from the files", seconds / stages_time, "x real time")
    ratio = (peer_time + rule_time) / stages_time
    show("  against faster-whisper with edit distances", ratio, "x", at_least=30)
    show("  right labels kept", 100 * got["kept"] / CLIPS, "%")
    show("  right labels kept by faster-whisper", 100 * got["kept_by_them"] / CLIPS, "%")
    show("scoring a text with Whisper", seconds / score_time, "x real time")
    show("  against faster-whisper", peer_time / score_time, "x", at_least=8)
    show("transcribing", seconds / transcribe_time, "x real time")
    show("  against faster-whisper", peer_time / transcribe_time, "x", at_least=1)
    show("  character error rate", errors, "%")
    show("  above faster-whisper's", errors - peer_errors, "points", at_most=2)


def compare(models: list[str]) -> None:
    """Times by the processor's clock, so that a speed is that of one core."""
    cases = read_cases(CLIPS // 2)
    waves, seconds = [case.wave for case in cases], seconds_of(cases)
    print(f"{len(cases)} studio clips, {seconds:.0f} s")
    for model in models:
        listener = open_listener(ListenConfig(model=model, device="cpu"))
        listener.transcribe(waves[:1], "ar")
        start = time.process_time()
        heard = listener.transcribe(waves, "ar")
        show(listener.identity, seconds / (time.process_time() - start), "x real time")
        show("  letter error rate", error_rate(cases, heard), "%")


if __name__ == "__main__":
    if sys.argv[1:]:
        compare(sys.argv[1:])
    else:
        against_the_peer()
