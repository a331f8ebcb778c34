import numpy as np
import pytest

from tahqiq.audio.decode import decode
from tahqiq.core.clips import Label, Repair
from tahqiq.core.items import Blob, Split
from tests.builders import babble, encoded
from tests.splits.builders import heard_clip, lay_out, publish_clips, speech_config

RECITERS = ("Ibrahim_Akhdar_32kbps", "Ahmed_Al_Lahdan_32kbps", "warsh/Aboul_Barakat_64kbps")


@pytest.fixture(scope="session")
def real(shared, tmp_path_factory):
    """A dataset of real recordings in every kind of place, and each clip's sound at 16 kHz."""
    folder = tmp_path_factory.mktemp("real")
    paths = [shared / "reciters" / name / f"11200{n}.mp3" for name in RECITERS for n in (1, 2, 3)]
    paths += [
        shared / "crowd" / name for name in ("tlog_002.wav", "retasy_000.wav", "phone_000.m4a")
    ]
    blobs = lay_out(folder / "corpus", [(path.suffix[1:], path.read_bytes()) for path in paths])
    wave = decode((shared / "reciters" / RECITERS[0] / "113001.mp3").read_bytes(), 22_050).wave
    inverted = folder / "corpus" / "inverted.wav"
    inverted.write_bytes(encoded(np.stack([wave, -wave], axis=1), 22_050))
    odd = (inverted, shared / "odd/aac_named_as.mp3", shared / "reciters/Unknown_8kHz_8kbps")
    for path in (*odd[:2], min(odd[2].glob("*.mp3"))):
        blobs.append((Blob(str(path)), path.read_bytes()))

    # Names that formats give a meaning to, and speakers of which one starts another.
    speakers = ("a", "a-b", "a b", "T", "train.test-sub|", "قارئ")
    clips = [
        heard_clip(f"studio/{speakers[n % 6]}/{n}", data, blob, text=f"قل هو {'ب' * (n + 1)}")
        for n, (blob, data) in enumerate(blobs[:-1])
    ]
    repair = Repair(sura=1, aya=2, aya_end=None, evidence="Heard so.")
    label = Label(text="احد", repair=repair)
    clips.append(heard_clip("iqra/x-0", *blobs[-1][::-1], label=label, split=Split.VALID))
    dataset = publish_clips(speech_config(folder, test_reciters=["T"]), clips).dataset
    assert dataset.card.counts == {"found": 15, "train": 12, "valid": 1, "test": 2, "rejected": 0}
    sounds = {clip.id: data for clip, (_, data) in zip(clips, blobs, strict=True)}
    return dataset, sounds


@pytest.fixture
def publish_made(tmp_path):
    """Publishes `count` made-up clips, at 16 kHz in files, a tar and Parquet."""

    def publish(count=6, url=None, **fields):
        recordings = [("wav", encoded(babble(0.6 + n / 10, n))) for n in range(count)]
        blobs = lay_out(tmp_path / "corpus", recordings, url)
        clips = [
            heard_clip(f"studio/A/{n}", data, blob, **fields)
            for n, (blob, data) in enumerate(blobs)
        ]
        return publish_clips(speech_config(tmp_path, valid_fraction=0), clips).dataset

    return publish
