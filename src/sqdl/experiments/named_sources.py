"""A mixture whose sources are given as on the command line: `data=` names and files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from sqdl.data.corpus import Dataset
from sqdl.data.mixture import Mixture
from sqdl.errors import SqdlError, suggest
from sqdl.experiments.build import _option, build, options


@dataclass(kw_only=True)
class NamedMixture(Mixture):
    """A source is a name, a path, or settings: `{name: hcr, ...}` or `{path: a.csv, ...}`."""

    sources: Any = field(default_factory=list)
    main: Any = None

    def __post_init__(self) -> None:
        given = self.sources if isinstance(self.sources, list) else [self.sources]
        self.sources = dict(map(_named_source, given))
        if len(self.sources) < len(given):
            raise SqdlError("data.sources names one corpus twice. List each once.")
        if self.main is not None:
            name, self.main = _named_source(self.main)
            self.sources.pop(name, None)  # as a source it would bring its own test posts
        super().__post_init__()


def _named_source(given: Any) -> tuple[str, Dataset]:
    names = [name for name in options("data") if name != "mixture"]
    if isinstance(given, dict):
        settings = dict(given)
    else:
        settings = {"name": given} if given in names else {"path": str(given)}
    name = settings.pop("name", "file")
    shown = str(settings.get("path", name))
    if name not in names or ("path" in settings and not Path(shown).expanduser().exists()):
        raise SqdlError(f"'{shown}' is neither a file nor a corpus. {suggest(shown, names)}")
    return shown, build(OmegaConf.merge(_composed(name), settings), shown)


def _composed(name: str) -> Any:
    option = _option("data", name)
    parents = [_composed(each) for each in option.pop("defaults", []) if each != "_self_"]
    return OmegaConf.merge(*parents, option)
