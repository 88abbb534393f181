"""Put measured tables and plots into the manual."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import psutil

DOCS = Path(__file__).parents[1] / "docs"


def publish(page: str, name: str, heading: str, rows: Iterable[Sequence[Any]]) -> None:
    """Print a table as it comes, then put it between the page's two comments of this name."""
    titles = heading.split("|")
    lines = [_printed(titles), _printed(["---"] * len(titles)), *map(_printed, rows)]
    replace_section(page, name, "\n".join(lines))


def published(page: str, name: str) -> list[list[str]]:
    """The rows of a table that `publish` wrote, without its heading."""
    lines = _section(name).search((DOCS / f"{page}.md").read_text("utf-8"))[2].strip().split("\n")
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


def replace_section(page: str, name: str, text: str) -> None:
    """Replace what a page has between `<!-- name -->` and `<!-- /name -->`."""
    path = DOCS / f"{page}.md"
    content = _section(name).sub(lambda m: f"{m[1]}\n\n{text}\n\n{m[3]}", path.read_text("utf-8"))
    path.write_text(content, "utf-8")


def _section(name: str) -> re.Pattern[str]:
    return re.compile(f"(<!-- {re.escape(name)} -->)(.*)(<!-- /{re.escape(name)} -->)", re.DOTALL)


def save_figure(figure: Any, name: str) -> None:
    """As docs/images/name.png."""
    figure.savefig(DOCS / "images" / f"{name}.png", dpi=90)


def publish_hardware(page: str, part: str) -> None:
    """Name this machine. Each part of a page does, as it can be measured alone."""
    about = Path("/proc/cpuinfo").read_text()
    name = next(iter(re.findall(r"model name\s*: (.*)", about)), platform.machine())
    # A virtual machine gives several generations one name, and the kernels follow the vector width.
    vectors = " (AVX-512)" if "avx512f" in about else " (AVX2)" * ("avx2" in about)
    sentence = (
        f"Measured on {os.cpu_count()} cores of {name}{vectors}, with "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB and Python {platform.python_version()}."
    )
    replace_section(page, f"hardware of {part}", sentence)


def _printed(cells: Sequence[Any]) -> str:
    line = f"| {' | '.join(map(str, cells))} |"
    print(line, flush=True)
    return line
