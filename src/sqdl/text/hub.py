"""Hugging Face models: fetched by name, and rebuilt from saved JSON without running any code."""

import json
from typing import Any

import torch
from torch import nn

from sqdl.errors import SqdlError

_ENGLISH_PROBE = "the weather yesterday was absolutely wonderful although nobody thought so"
_MULTILINGUAL_VOCABULARY = 80_000


def library() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise SqdlError(
            'Encoders need an extra. In the sqdl folder run: pip install ".[encoder]"'
        ) from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()  # for loading weights; downloads keep theirs
    from huggingface_hub.utils import enable_progress_bars

    enable_progress_bars()
    return transformers


def fetch(kind: str, name: str, **options: Any) -> Any:
    """`kind` is one of transformers' Auto classes; `name` is a hub name or a folder."""
    transformers = library()
    try:
        return getattr(transformers, kind).from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise SqdlError(
            f"Cannot load '{name}' as a folder or from huggingface.co: "
            f"{str(error).splitlines()[0]}\n"
            f"Check the name and the network, or run `hf download {name} --local-dir FOLDER` "
            "elsewhere and give that folder."
        ) from error


def rebuild(kind: str, config: str, **changes: Any) -> Any:
    """The layers that a saved config describes, with no weights yet."""
    transformers = library()
    # These keys could name code to download.
    settings = {
        key: value
        for key, value in json.loads(config).items()
        if not key.startswith("_")
        and key not in ("auto_map", "dtype")
        and "implementation" not in key
    }
    layout = transformers.AutoConfig.for_model(**settings | changes)
    return getattr(transformers, kind).from_config(layout, trust_remote_code=False)


def reads_only_english(tokenizer: Any) -> bool:
    """A small vocabulary in which English words stay whole."""
    pieces = len(tokenizer.encode(_ENGLISH_PROBE, add_special_tokens=False))
    whole = pieces <= len(_ENGLISH_PROBE.split()) + 1
    return whole and tokenizer.get_vocab_size() < _MULTILINGUAL_VOCABULARY


def mean_state(model: nn.Module, ids: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    """The mean of the last layer over each post's tokens."""
    mask = torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]
    states = model(input_ids=ids, attention_mask=mask.long()).last_hidden_state
    return (states.float() * mask[:, :, None]).sum(1) / lengths[:, None]
