"""Whisper's tokens: its prompts, and the few that Quranic text needs."""

import functools
import re

from tokenizers import Tokenizer

from tahqiq.core.errors import ConfigError
from tahqiq.listen.files import ModelFiles
from tahqiq.quran.mushaf import listed_imlai

_ENGLISH_ONLY_END = 50_256
"""The end token of the `.en` models, whose tokens are GPT-2's. Fine-tuning never moves it."""


class Vocabulary:
    def __init__(self, files: ModelFiles) -> None:
        self._name = files.name
        self._tokenizer = _read_tokenizer(files)
        # transformers saves the settings of a fine-tune's last batch with its tokenizer.
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        special = {
            token.content.strip("<|>"): number
            for number, token in self._tokenizer.get_added_tokens_decoder().items()
        }
        self.end: int = special["endoftext"]
        """Every token above this one is a special one."""
        self.start: int = special["startoftranscript"]
        self.no_speech: int = special.get("nospeech") or special["nocaptions"]
        self._transcribe: int = special["transcribe"]
        self._no_timestamps: int = special["notimestamps"]
        self.languages: dict[str, int] = {
            code: number
            for code, number in special.items()
            if self.start < number < special["translate"]
        }
        self.is_multilingual = self.end != _ENGLISH_ONLY_END
        self.word = functools.lru_cache(1 << 15)(self._word)

    def language(self, code: str) -> int:
        known = self.languages if self.is_multilingual else {"en": self.languages["en"]}
        if code.lower() not in known:
            raise ConfigError(
                f"{self._name} does not know the language {code!r}. "
                f"Choose another model, or one of: {', '.join(sorted(known))}."
            )
        return known[code.lower()]

    def prompt(self, language: int) -> list[int]:
        task = [language, self._transcribe] if self.is_multilingual else []
        return [self.start, *task, self._no_timestamps]

    def text(self, tokens: list[int]) -> str:
        # A letter can span two tokens, and be left half written.
        return " ".join(self._tokenizer.decode(tokens).replace("\ufffd", "").split())

    def containing(self, pattern: str) -> list[int]:
        """Lists the text tokens whose bytes, as the tokenizer writes them, hold a pattern."""
        search = re.compile(pattern).search
        tokens = self._tokenizer.get_vocab(with_added_tokens=False)
        return [number for token, number in tokens.items() if number < self.end and search(token)]

    def quranic(self) -> list[int]:
        """The tokens of the Quran in modern spelling without diacritics."""
        words = {word for word in listed_imlai() if word}
        return sorted(set(self._word(" ".join(words))))

    def arabic(self) -> list[int]:
        """Lists the tokens that hold the first byte of an Arabic letter or diacritic."""
        return self.containing("[\xd8-\xdb]")  # The tokenizer writes these bytes as in Latin-1.

    def _word(self, word: str) -> tuple[int, ...]:
        return tuple(self._tokenizer.encode(f" {word}", add_special_tokens=False).ids)


def _read_tokenizer(files: ModelFiles) -> Tokenizer:
    path = files.tokenizer_folder / "tokenizer.json"
    if path.is_file():
        return Tokenizer.from_file(str(path))
    # Many fine-tuned models were saved with vocab.json and merges.txt alone.
    from transformers import WhisperTokenizer

    tokenizer: Tokenizer = WhisperTokenizer.from_pretrained(path.parent).backend_tokenizer
    return tokenizer
