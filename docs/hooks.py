"""What MkDocs adds to the pages: the API reference, and the examples that they link to."""

import inspect
from pathlib import Path

from mkdocs.structure.files import File

import xcdask

EXAMPLES = Path(__file__).parents[1] / "examples"


def on_files(files, config):
    for path in filter(Path.is_file, EXAMPLES.iterdir()):
        files.append(File.generated(config, f"examples/{path.name}", abs_src_path=str(path)))


def on_page_markdown(markdown, **_):
    markdown = markdown.replace("](../examples/", "](examples/")
    return markdown.replace("<!-- every public name -->", reference())


def reference():
    """Classes, then functions, then modules."""
    public = {name: getattr(xcdask, name) for name in sorted(xcdask.__all__)}
    entries, described = [], set()
    for name, value in public.items():
        if inspect.isclass(value):
            # Methods that the estimators share are given once, and scikit-learn's not at all.
            methods = {
                method: function
                for method, function in inspect.getmembers(value, inspect.isfunction)
                if function.__module__.startswith("xcdask.") and not method.startswith("_")
            }
            new = [method for method, function in methods.items() if function not in described]
            described.update(methods.values())
            entries.append(entry(name, members=new or False, inherited_members=new or False))
    entries += [entry(name) for name, value in public.items() if inspect.isfunction(value)]
    for name, value in public.items():
        if inspect.ismodule(value):
            entries.append(entry(name, members=list(value.__all__)))
    return "\n\n".join(entries)


def entry(name, **options):
    return f"::: xcdask.{name}\n    options: {options}"
