"""Hugging Face models: fetched by name, and rebuilt from saved JSON without running any code."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import nn

from sqdl.errors import SqdlError

POOLINGS = ["mean", "cls", "max", "lasttoken"]
_MOST_TOKENS = 8192  # for a model that states no limit
_MAIN_FILES = {"AutoConfig": "config.json", "AutoTokenizer": "tokenizer.json"}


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


def fetch(kind: str, name: str, revision: str | None = None, **options: Any) -> Any:
    """`kind` is one of transformers' Auto classes; `name` is a hub name or a folder."""
    with _explained(name):
        loader = getattr(library(), kind)
        # Offline, asking the hub for each optional file would take minutes of retries.
        local = _is_downloaded(name, _MAIN_FILES.get(kind, "model.safetensors"), revision)
        return loader.from_pretrained(
            name, revision=revision, local_files_only=local, trust_remote_code=False, **options
        )


def _is_downloaded(name: str, file: str, revision: str | None) -> bool:
    """Only a commit's files are known not to have changed since."""
    from huggingface_hub import try_to_load_from_cache

    is_commit = re.fullmatch("[0-9a-f]{40}", str(revision)) and not Path(name).is_dir()
    return bool(is_commit) and isinstance(
        try_to_load_from_cache(name, file, revision=revision), str
    )


def read_json(name: str, file: str, revision: str | None) -> Any:
    """One of a model's files, or None if it has no such file."""
    with _explained(name):
        path = library().utils.cached_file(
            name,
            file,
            revision=revision,
            _raise_exceptions_for_missing_entries=False,
            _raise_exceptions_for_connection_errors=False,
        )
        return path and json.loads(Path(path).read_bytes())


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, ImportError) as error:
        raise SqdlError(
            f"Cannot load '{name}' as a folder or from huggingface.co: "
            f"{str(error).strip().splitlines()[0]}\n"
            "Check the name and the network, or use the model once on a machine that has a "
            "network and copy its Hugging Face cache (HF_HOME) here."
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


def input_limit(name: str, model: Any) -> int:
    """Return the most tokens that a model reads, by its tokenizer and by its positions."""
    limits = [_MOST_TOKENS, fetch("AutoTokenizer", name).model_max_length]
    if (positions := getattr(model.config, "max_position_embeddings", None) or 0) > 0:
        # RoBERTa and its kin number their positions from after the padding token's id.
        table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
        padding = getattr(table, "padding_idx", None)
        limits.append(positions if padding is None else positions - padding - 1)
    return int(min(limits))


def pooled_state(
    model: nn.Module,
    ids: torch.Tensor,
    lengths: torch.Tensor,
    pooling: str = "mean",
    padded: bool = True,
) -> torch.Tensor:
    """One vector per post from the last layer."""
    mask = torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]
    # A mask makes transformers wait for the GPU, to see whether it hides anything.
    states = model(
        input_ids=ids, attention_mask=mask.long() if padded else None
    ).last_hidden_state.float()
    match pooling:
        case "cls":
            return states[:, 0]
        case "lasttoken":
            return states[torch.arange(len(ids), device=ids.device), lengths - 1]
        case "max":
            return states.masked_fill(~mask[:, :, None], -torch.inf).amax(1)
    return (states * mask[:, :, None]).sum(1) / lengths[:, None]
