"""Runs the manual's examples and saves the figures: ``python docs/draw_figures.py [page ...]``."""

import doctest
import sys
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent

if __name__ == "__main__":
    plt.switch_backend("Agg")
    named = [DOCS / "analyses" / f"{name}.md" for name in sys.argv[1:]]
    for page in named or sorted((DOCS / "analyses").glob("*.md")):
        names = {}
        for example in doctest.DocTestParser().get_examples(page.read_text(encoding="utf-8")):
            exec(example.source, names)
        for k, number in enumerate(plt.get_fignums(), start=1):
            plt.figure(number).savefig(DOCS / "images" / f"{page.stem}-{k}.png", dpi=110)
        plt.close("all")
