"""Small tables, written to files and read back as plain lists."""

from pathlib import Path

import xcdask


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def column(array):
    return array.compute(scheduler="sync").tolist()


def read(paths, text="text", label="label", **options):
    """Each row's id if there is one, its text, and its label if there is one."""
    table = xcdask.read_table(paths, text, label, **options)
    arrays = [each for each in (table.ids, table[text], table.labels) if each is not None]
    return [*zip(*map(column, arrays), strict=True)]
