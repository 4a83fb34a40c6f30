"""Every example, and every Python block of the README and the docs, runs."""

import contextlib
import doctest
import re
import runpy

import matplotlib
import matplotlib.pyplot as plt
import pytest

from tests.helpers import ROOT

matplotlib.use("agg")
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```py" in page.read_text()
]


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_prints_and_draws(script, capsys, tmp_path):
    plt.close("all")
    with contextlib.chdir(tmp_path):
        runpy.run_path(str(script))
    assert capsys.readouterr().out
    assert len(plt.get_fignums()) == script.name.startswith("plot_")
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_page_runs_and_prints_what_it_shows(page, tmp_path, capsys):
    """The blocks of a page share their names. A `text` block shows the output of the one before."""
    blocks, names = re.findall(r"^```(python|text)\n(.*?)^```", page.read_text(), re.S | re.M), {}
    with contextlib.chdir(tmp_path):
        for language, content in blocks:
            if language == "python":
                capsys.readouterr()
                exec(content, names)
            else:
                printed, flags = capsys.readouterr().out, doctest.NORMALIZE_WHITESPACE
                assert doctest.OutputChecker().check_output(content, printed, flags), printed
    plt.close("all")
    assert len(names) > 1
