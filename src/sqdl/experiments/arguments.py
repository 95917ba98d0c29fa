"""Put what users type into Hydra's grammar, which knows no spaces, accents, brackets or `~`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, open_dict

_PATHS = re.compile(r"data\.(test_)?path|features\.(.*\.)?(vectors|name)|hydra\.(run|sweep)\.dir")
_NAMES = re.compile(r"data\.(text|label|group|time)|logger\.(project|entity|group)")
_LISTS = re.compile(r"data\.(order|sources)|logger\.tags")
_HYDRA_FLAGS = re.compile(r"--(cfg|package|config-\w+|info|experimental-rerun)=")
_ITEM = re.compile(r"""(?:"[^"]*"|'[^']*'|[^,])+""")
_SPELT_IN_HEX = "hex__"  # a key cannot be quoted, so an odd label travels as digits


def for_hydra(arguments: Sequence[str]) -> list[str]:
    is_sweep = bool({"-m", "--multirun", "hydra.mode=MULTIRUN"}.intersection(arguments))
    return [new for argument in arguments for new in _rewrite(_without_dashes(argument), is_sweep)]


def restore_labels(config: DictConfig) -> None:
    """Undo what `for_hydra` did to the keys of `data.labels`."""
    labels = config.data.get("labels")
    for key in list(labels) if isinstance(labels, DictConfig) else []:
        if str(key).startswith(_SPELT_IN_HEX):
            with open_dict(labels):
                labels[bytes.fromhex(str(key).removeprefix(_SPELT_IN_HEX)).decode()] = labels[key]
                del labels[key]


def _without_dashes(argument: str) -> str:
    """`--model=rnn`, as W&B's agent calls a program, with Python's word for null."""
    if not re.match(r"--[+\w][\w./+]*=", argument) or _HYDRA_FLAGS.match(argument):
        return argument
    return re.sub("=None$", "=null", argument[2:])


def _rewrite(argument: str, is_sweep: bool) -> list[str]:
    if entry := re.fullmatch(r"\+*data\.labels\.(.+)=([^=]*)", argument):
        return [_label_override(entry[1], entry[2], is_sweep)]
    if entries := re.fullmatch(r"\+*data\.labels=\{([^{}]*:[^{}]*)\}", argument):
        pairs = (item.rpartition(":") for item in _ITEM.findall(entries[1]))
        return [_label_override(old.strip(), new.strip(), False) for old, _, new in pairs]
    key, equals, value = argument.partition("=")
    name = key.lstrip("+")
    if equals and (_PATHS.fullmatch(name) or _NAMES.fullmatch(name)):
        return [f"{key}={_texts(value, is_sweep, is_path=bool(_PATHS.fullmatch(name)))}"]
    if _LISTS.fullmatch(name) and (items := re.fullmatch(r"\[([^\[\]{}]*)\]", value)):
        return [f"{key}=[{','.join(_text(item.strip()) for item in _ITEM.findall(items[1]))}]"]
    return [argument]


def _label_override(old: str, new: str, is_sweep: bool) -> str:
    old = re.sub(r"""^(["'])(.+)\1$""", r"\2", old)
    key = old if re.fullmatch(r"[A-Za-z]\w*", old, re.ASCII) else _SPELT_IN_HEX + old.encode().hex()
    return f"++data.labels.{key}={_texts(new, is_sweep, is_path=False)}"


def _texts(value: str, is_sweep: bool, is_path: bool) -> str:
    """One text, or in a sweep several with commas between, unless that is a file's name."""
    if is_path and value and _exists(value):
        return _text(_at_home(value))
    if is_sweep and re.match(r"(choice|glob)\(", value):
        return value
    items = _ITEM.findall(value) if is_sweep else [value]
    return ",".join(_text(_at_home(item) if is_path else item) for item in items)


def _text(value: str) -> str:
    """Quoted only where Hydra would read something else, so that job folders keep their names."""
    with suppress(HydraException):
        parsed = OverridesParser.create().parse_overrides([f"key={value}"])[0]
        if not parsed.is_sweep_override() and (
            value[:1] in "'\"" or parsed.value() in (None, value)
        ):
            return value
    return QuotedString(value, Quote.single).with_quotes()


def _at_home(path: str) -> str:
    return str(Path.home()) + path[1:] if re.match(r"~(/|\\|$)", path) else path


def _exists(path: str) -> bool:
    try:
        return Path(_at_home(path)).exists()
    except OSError:  # too long for a name
        return False
