"""Find columns by name."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

# For each role: whole names, then last words (`airline_sentiment`), best first.
_NAMES = {
    "text": (
        "fulltext text tweettext tweet rawcontent content body message post review comment "
        "sentence caption tweets posts messages reviews comments texts"
    ),
    "label": "label sentiment polarity class labels stance rating stars",
    "time": (
        "createdat timestamp datetime tweetcreated tweetdate date createdutc created "
        "publishedat published postedat posted time day"
    ),
    "retweets": "retweetcount retweets publicmetricsretweetcount nretweets repostcount reposts",
}
_LAST_WORDS = {
    "text": ("text", "content", "body"),
    "label": ("sentiment", "label", "polarity"),
    "time": ("timestamp", "datetime", "date"),
}


def name_key(name: str) -> str:
    """Equal for `Created At`, `created_at` and `createdAt`."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "", folded) or folded.strip()


def match_column(columns: Sequence[str], name: str) -> str | None:
    """The column that the user means by `name`."""
    if name in columns:
        return name
    return next((column for column in columns if name_key(column) == name_key(name)), None)


def find_column(columns: Sequence[str], role: str) -> str | None:
    """The obvious column for `text`, `label`, `time`, `group` or `retweets`, if there is one."""
    by_key = {name_key(column): column for column in reversed(columns)}
    for name in _NAMES[role].split():
        if name in by_key:
            return by_key[name]
    for last_word in _LAST_WORDS.get(role, ()):
        # Two words only, and no dot: `quoted_status.text` belongs to another post.
        pattern = rf"[^\W_]+([ _-](?i:{last_word})|{last_word.title()})"
        if found := [column for column in columns if re.fullmatch(pattern, column.strip())]:
            return found[0] if len(found) == 1 else None
    return None


def text_column(columns: Sequence[str], named: str | None) -> str | None:
    return match_column(columns, named) if named else find_column(columns, "text")


def distinct_names(cells: Iterable[str]) -> list[str]:
    """Trimmed column names; a blank one is named by its position and a repeat is numbered."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        name = cell.strip() or f"column_{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)
