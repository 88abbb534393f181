"""Markup, from templates in which all text stays text."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

_TEMPLATES = Environment(
    loader=PackageLoader("xcdask._display"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


class Picture(NamedTuple):
    """Shown as an image, since an untrusted notebook strips inline SVG down to its labels."""

    svg: str
    text: str  # for whoever cannot see it

    @property
    def url(self) -> str:
        """One that holds the whole picture."""
        return "data:image/svg+xml," + quote(self.svg.strip(), safe="=:/,.")


def render(template: str, **values: Any) -> Markup:
    """A file of `templates/`. Every value is escaped, unless it is `Markup`."""
    return Markup(_TEMPLATES.get_template(template).render(values))


def table(
    title: str,
    facts: Mapping[str, str],
    *,
    note: str = "",
    pictures: Sequence[Picture] = (),
    mood: str = "",
) -> str:
    """Named facts, one a line, in a frame."""
    return str(
        render("card.html", title=title, facts=facts, note=note, pictures=pictures, mood=mood)
    )
