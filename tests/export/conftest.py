import numpy as np
import pytest

from tahqiq.core.clips import Label, Repair
from tahqiq.core.items import Blob, Split
from tests.audio.builders import compressed
from tests.builders import babble, encoded
from tests.splits.builders import heard_clip, lay_out, publish_clips, speech_config

RECITERS = ("Ibrahim_Akhdar_32kbps", "Ahmed_Al_Lahdan_32kbps", "warsh/Aboul_Barakat_64kbps")


def real_files(shared):
    paths = [shared / "reciters" / name / f"11200{n}.mp3" for name in RECITERS for n in (1, 2, 3)]
    paths += [
        shared / "crowd" / name for name in ("tlog_002.wav", "retasy_000.wav", "phone_000.m4a")
    ]
    paths += [
        shared / "odd/aac_named_as.mp3",
        min(shared.glob("reciters/Unknown_8kHz_8kbps/*.mp3")),
    ]
    return [(path.suffix[1:], path.read_bytes()) for path in paths]


def made_up_files():
    """Gives files of the same kinds as `real_files`, in the same order."""

    def mp3(seed, rate, channels):
        return "mp3", encoded(np.stack([babble(1.5, seed, rate)] * channels, axis=1), rate, "MP3")

    def aac(seed):
        return compressed(babble(1.5, seed, 44_100), 44_100, format="mp4", codec="aac")

    kinds = [(22_050, 1), (44_100, 2), (24_000, 1)]
    return [
        *(mp3(seed, *kinds[seed // 3]) for seed in range(9)),
        ("wav", encoded(babble(1.5, 9))),
        ("wav", encoded(babble(1.5, 10, 48_000), 48_000)),
        ("m4a", aac(11)),
        ("mp3", aac(12)),
        mp3(13, 8000, 1),
    ]


@pytest.fixture(scope="session", params=["made-up", "real"])
def varied(request, tmp_path_factory):
    """Gives a dataset of many kinds of file in every kind of place, and each clip's bytes."""
    folder = tmp_path_factory.mktemp("varied")
    is_real = request.param == "real"
    *files, misnamed, narrow = (
        real_files(request.getfixturevalue("shared")) if is_real else made_up_files()
    )
    blobs = lay_out(folder / "corpus", files)
    wave = babble(2, 14, 22_050)
    odd = {
        "inverted.wav": encoded(np.stack([wave, -wave], axis=1), 22_050),
        "aac_named_as.mp3": misnamed[1],
        "narrow.mp3": narrow[1],
    }
    for name, data in odd.items():
        (folder / "corpus" / name).write_bytes(data)
        blobs.append((Blob(str(folder / "corpus" / name)), data))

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
