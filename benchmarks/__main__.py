"""Regenerate the manual's measured tables and plots, one run at a time."""

import subprocess
import sys

from .datasets import parser

if __name__ == "__main__":
    data = str(parser(__doc__).parse_args().data)
    for module, *arguments in [
        ("compare", data),
        ("scan", data),
        ("stalls", data),
        ("ablation", data),
        ("cores", data),
        ("workers", data),
        ("startup",),
        ("out_of_core", data),
        ("million",),
        ("scaling",),
        ("tuning", data),
        ("soak",),
        ("label_sets", data),
        ("tables", data),
        ("answers", data),
        ("codes", data),
        ("monitoring",),
    ]:
        subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *arguments], check=True)
