"""Speech, models and a hub for the tests of listening."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import soxr
import torch

from tahqiq.audio.decode import decode
from tahqiq.cli.demo.voice import MachineVoice
from tahqiq.config.listen import ListenConfig
from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.core.progress import Progress
from tahqiq.listen.files import find_model
from tahqiq.listen.interface import SAMPLE_RATE, Query
from tahqiq.listen.load import open_listener
from tahqiq.listen.whisper.features import log_mel, mel_filters
from tahqiq.quran.text import Passage, words_at

TINY = "openai/whisper-tiny"
COMMIT = "c0ffee" * 6 + "c0de"


def listener(model=TINY, precision="auto", device="cpu"):
    return open_listener(ListenConfig(model=model, precision=precision, device=device))


def files_of(model=TINY):
    return find_model(model, None, Progress())


def linked_copy(model, folder, without=()):
    folder.mkdir(exist_ok=True)
    for path in files_of(model).folder.iterdir():
        if path.name not in without:
            (folder / path.name).symlink_to(path.resolve())
    return folder


def speech(text, voice="en-us"):
    machine = MachineVoice()
    wave = machine.speak(text, voice, 140)
    return soxr.resample(wave, machine.sample_rate, SAMPLE_RATE)


def recording(shared, sura, aya, reciter="Ibrahim_Akhdar_32kbps"):
    path = shared / "reciters" / reciter / f"{sura:03}{aya:03}.mp3"
    return decode(path.read_bytes(), SAMPLE_RATE).wave


def ayah(sura, aya, aya_end=None):
    positions = Passage(Numbering.HAFS, sura, aya, aya_end or aya).positions
    return " ".join(word.spoken for word in words_at(positions, Riwaya.HAFS))


def neighbours(wave, sura, aya):
    """A query whose first text is that ayah, and whose others are the usual wrong labels."""
    spans = (aya, aya), (aya - 1, aya - 1), (aya + 1, aya + 1), (aya - 1, aya), (aya, aya + 1)
    return Query(wave, tuple(ayah(sura, *span) for span in spans))


def means(scores):
    return np.array([(sum(s.words) + s.ends[-1]) / (sum(s.tokens) + 1) for s in scores])


def random_whisper(folder, **sizes):
    """A small Whisper with random weights and a token for each byte, which needs no download."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperForConditionalGeneration

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({byte: at for at, byte in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    special = "endoftext startoftranscript en ar translate transcribe nospeech notimestamps"
    tokenizer.add_special_tokens([f"<|{name}|>" for name in special.split()])
    tokenizer.save(str(folder / "tokenizer.json"))
    small = {"vocab_size": 264, "d_model": 32, "init_std": 0.2}
    for side in ("encoder", "decoder"):
        small |= {f"{side}_layers": 1, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 64}
    numbers = {f"{name}_token_id": 256 for name in ("pad", "bos", "eos", "decoder_start")}
    torch.manual_seed(0)
    config = WhisperConfig(**small | sizes, **numbers, begin_suppress_tokens=None)
    WhisperForConditionalGeneration(config).save_pretrained(folder)
    WhisperFeatureExtractor().save_pretrained(folder)
    return folder


def random_ctc(folder):
    """A small wav2vec 2.0 with random weights."""
    from transformers import Wav2Vec2Config, Wav2Vec2FeatureExtractor, Wav2Vec2ForCTC

    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", *"abcdefg"]
    (folder / "vocab.json").write_text(json.dumps({token: at for at, token in enumerate(tokens)}))
    torch.manual_seed(0)
    config = Wav2Vec2Config(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
        conv_dim=(16,) * 7,
    )
    Wav2Vec2ForCTC(config).save_pretrained(folder)
    Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return folder


def mel_of(wave, seconds, bins=80):
    """Whisper's features of a wave and the silence after it, as transformers takes them."""
    padded = np.pad(wave, (0, seconds * SAMPLE_RATE - len(wave)))
    return log_mel(torch.from_numpy(padded), bins).T[None]


LETTERS = "بسمل"
_BANDS = (200, 600), (900, 1500), (2000, 3000), (4000, 6000)


def hissed(text, seed=0):
    """A toy language: each of `LETTERS` is a burst of noise in its own band."""
    random = np.random.default_rng(seed)
    parts = [np.zeros(1600)]
    for letter in text:
        size = random.integers(2400, 3600)
        hertz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE)
        low, high = _BANDS[LETTERS.index(letter)]
        spectrum = np.fft.rfft(random.normal(size=size)) * ((low < hertz) & (hertz < high))
        parts += [0.3 * np.hanning(size) ** 0.5 * np.fft.irfft(spectrum, size), np.zeros(2400)]
    wave = np.concatenate(parts)
    return (wave + random.normal(0, 0.003, len(wave))).astype(np.float32)


def _band_detectors():
    """A CTC model of the toy language, with FastConformer's 8 frames a step and 1,025 tokens."""
    hertz = np.linspace(0, SAMPLE_RATE / 2, 201)
    centres = hertz[mel_filters(80, torch.device("cpu")).argmax(0)]
    inside = np.array([(low < centres) & (centres < high) for low, high in _BANDS])
    first = np.repeat(inside[..., None] / inside.sum(1)[:, None, None] / 8, 8, axis=2)
    bias = np.where(np.arange(1025) == 1024, 1, 0)  # The blank wins under a deviation of 1.
    sure = 30 * np.eye(1025, 4)[..., None], 30 * bias  # as sure of its tokens as a real model
    return [part.astype("f") for part in (first, np.zeros(4), *sure)]


def nemo_export(folder, *, has_metadata=True, vocab_size=1025):
    """Writes the toy model as NeMo exports a CTC model."""
    from onnx import TensorProto, helper, numpy_helper, save

    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["audio_signal", "w1", "b1"], ["a"], strides=[8], pads=[0, 7]),
            helper.make_node("Relu", ["a"], ["b"]),
            helper.make_node("Conv", ["b", "w2", "b2"], ["c"]),
            helper.make_node("Transpose", ["c"], ["d"], perm=[0, 2, 1]),
            helper.make_node("LogSoftmax", ["d"], ["logprobs"], axis=2),
        ],
        "toy",
        [
            helper.make_tensor_value_info("audio_signal", TensorProto.FLOAT, ["N", 80, "T"]),
            helper.make_tensor_value_info("length", TensorProto.INT64, ["N"]),
        ],
        [helper.make_tensor_value_info("logprobs", TensorProto.FLOAT, ["N", "U", 1025])],
        list(map(numpy_helper.from_array, _band_detectors(), ("w1", "b1", "w2", "b2"))),
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 16)])
    if has_metadata:
        helper.set_model_props(
            model,
            {
                "vocab_size": str(vocab_size),
                "subsampling_factor": "8",
                "normalize_type": "per_feature",
            },
        )
    folder.mkdir(exist_ok=True)
    save(model, folder / "model.int8.onnx")
    tokens = [*LETTERS, *(f"unused{n}" for n in range(1020)), "<blk>"]
    lines = (f"{token} {number}\n" for number, token in enumerate(tokens))
    (folder / "tokens.txt").write_text("".join(lines), encoding="utf-8")
    return folder


@contextmanager
def serve_hub(repository, folder):
    """A hub on loopback with one repository. Yields its address, and the paths asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def do_HEAD(self):
            path = self.path.partition("?")[0]
            asked.append(path)
            file = folder / path.removeprefix(f"/{repository}/resolve/main/").lstrip("/")
            status, body = 200, b""
            if path == f"/api/models/{repository}":
                listed = [{"rfilename": p.name, "size": p.stat().st_size} for p in folder.iterdir()]
                body = json.dumps({"id": repository, "sha": COMMIT, "siblings": listed}).encode()
            elif file.is_file():
                body = file.read_bytes()
            else:
                status = 404
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            return body

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()
