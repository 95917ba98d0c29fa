"""A pretrained model's tokenizer, from its saved JSON or by the model's name."""

from typing import Any

from sqdl.text import hub

_ENGLISH_PROBE = "the weather yesterday was absolutely wonderful although nobody thought so"
_MULTILINGUAL_VOCABULARY = 80_000


class Subwords:
    """Wraps a tokenizer that is written in Python, and so cannot be saved as JSON."""

    def __init__(self, tokenizer: Any, max_length: int):
        self._tokenizer, self._max_length = tokenizer, max_length

    def __len__(self) -> int:
        return len(self._tokenizer)

    def ids(self, texts: list[str]) -> list[list[int]]:
        return self._tokenizer(texts, truncation=True, max_length=self._max_length)["input_ids"]

    def to_json(self) -> str | None:
        return None

    def reads_only_english(self) -> bool:
        """A small vocabulary in which English words stay whole."""
        probe, empty = self.ids([_ENGLISH_PROBE, ""])
        whole = len(probe) - len(empty) <= len(_ENGLISH_PROBE.split()) + 1
        return whole and len(self) < _MULTILINGUAL_VOCABULARY


class FastSubwords(Subwords):
    """Wraps a tokenizer of the `tokenizers` library."""

    def __init__(self, tokenizer: Any, max_length: int):
        super().__init__(tokenizer, max_length)
        tokenizer.no_padding()
        tokenizer.enable_truncation(max_length)

    def __len__(self) -> int:
        return self._tokenizer.get_vocab_size()

    def ids(self, texts: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self._tokenizer.encode_batch_fast(texts)]

    def to_json(self) -> str | None:
        return self._tokenizer.to_str()


def saved_subwords(saved: str, max_length: int) -> Subwords:
    hub.library()
    from tokenizers import Tokenizer

    return FastSubwords(Tokenizer.from_str(saved), max_length)


def fetch_subwords(name: str, revision: str | None, max_length: int) -> Subwords:
    tokenizer = hub.fetch("AutoTokenizer", name, revision=revision)
    if hasattr(tokenizer, "backend_tokenizer"):
        return FastSubwords(tokenizer.backend_tokenizer, max_length)
    if hasattr(tokenizer, "normalizeTweet"):  # BERTweet's own placeholders are off by default
        tokenizer.normalization = True
    return Subwords(tokenizer, max_length)
