"""One self-contained HTML page, with no script and no outside link."""

from dataclasses import dataclass, field
from functools import cache

from jinja2 import Environment, PackageLoader, Template
from markupsafe import Markup

from sqdl.reports.tables import Table


@dataclass
class Section:
    title: str
    text: str = ""
    legend: dict[str, str] = field(default_factory=dict)  # colour by class
    figures: list[tuple[str, Markup]] = field(default_factory=list)
    lists: list[tuple[str, list[str]]] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def render(title: str, notes: list[str], sections: list[Section]) -> str:
    return _template().render(title=title, notes=notes, sections=sections)


@cache
def _template() -> Template:
    loader = PackageLoader("sqdl.reports")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.get_template("page.html")
