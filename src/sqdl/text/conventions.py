"""What a pretrained model expects of its text, and how it sums up a post."""

import re
from functools import cache
from typing import Any

import polars as pl

from sqdl.errors import SqdlError
from sqdl.text import hub, vader
from sqdl.text.tokenize import LINK, MENTION, SAME_MEANING

# sentence-transformers' older configs have a switch for each.
_POOLING_SWITCHES = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
_ENTITIES = {old: new for old, new in SAME_MEANING.items() if old.startswith("&")}


def usual_prefix(name: str) -> str:
    """Only the model cards of the E5 family tell of theirs."""
    is_e5 = re.search(r"e5-(small|base|large)(-v2|-unsupervised)?$", _last_part(name))
    return "query: " if is_e5 else ""


def reads_tweets(name: str) -> bool:
    return bool(re.search("twitter|tweet", _last_part(name)))


def _last_part(name: str) -> str:
    return re.split(r"[/\\]", name.rstrip("/\\"))[-1].lower()


def usual_pooling(name: str, revision: str | None) -> str:
    """From the model's sentence-transformers files; the mean if it has none."""
    modules = hub.read_json(name, "modules.json", revision) or []
    folder = next((each["path"] for each in modules if each["type"].endswith("Pooling")), None)
    if folder is None:
        return "mean"
    modes = _pooling_modes(hub.read_json(name, f"{folder}/config.json", revision) or {})
    if len(modes) != 1 or modes[0] not in hub.POOLINGS:
        raise SqdlError(
            f"'{name}' pools by {' and '.join(modes) or 'an unknown rule'}, which sqdl cannot. "
            f"Set features.pooling to one of: {', '.join(hub.POOLINGS)}."
        )
    return modes[0]


def _pooling_modes(config: dict[str, Any]) -> list[str]:
    if mode := config.get("pooling_mode"):
        return [mode] if isinstance(mode, str) else list(mode)
    switches = (key for key, on in config.items() if on and key.startswith("pooling_mode_"))
    names = (key.removeprefix("pooling_mode_") for key in switches)
    return [_POOLING_SWITCHES.get(name, name) for name in names]


def as_tweet(text: pl.Expr) -> pl.Expr:
    """With the placeholders of TweetEval's models, and emoji as they are."""
    text = text.str.replace_many(_ENTITIES).str.replace_all(LINK, "http")
    return text.str.replace_all(rf"(^|\W){MENTION}", "${1}@user")


def as_prose(text: pl.Expr, name_emoji: bool) -> pl.Expr:
    text = text.str.replace_many(SAME_MEANING).str.replace_all(LINK, "")
    return text.str.replace_many(_emoji_names()) if name_emoji else text


@cache
def _emoji_names() -> dict[str, str]:
    return {emoji: f" {name} " for emoji, name in vader.emoji_names().items() if len(emoji) == 1}
