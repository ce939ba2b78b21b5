"""What every plot shares: a figure that leaves the program's pyplot alone, safe labels, and saving.

with drawing(path) as figure:
    figure.subplots().set_title(label(name))
"""

import contextlib
import io
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from opprof.errors import OpprofError
from opprof.render.text.escaping import cut_middle
from opprof.system.files import check_writable, extension_of, write_atomically
from opprof.system.messages import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_EXTENSIONS = (".pdf", ".png", ".svg")

_STYLE: dict[str, Any] = {
    "figure.constrained_layout.use": True,
    "savefig.dpi": 150,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "legend.fontsize": "small",
    # Text stays text, to be searched and copied, and equal data gives equal files.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "opprof",
}
_UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def is_plot_path(path: str | os.PathLike[str]) -> bool:
    return os.fsdecode(path).lower().endswith(PLOT_EXTENSIONS)


def check_plot_path(path: str | os.PathLike[str]) -> None:
    """Raises now what drawing to `path` would raise, so that long work can be refused before it starts."""
    _format_of(path)
    check_writable(os.fsdecode(path))
    require_matplotlib()


def label(text: str, width: int = 60) -> str:
    """Users' text, which matplotlib would otherwise read as mathematics, or hide from a legend."""
    text = cut_middle(printable(text), width, "…").replace("$", r"\$")
    return " " + text if text.startswith("_") else text


@contextlib.contextmanager
def drawing(
    path: str | os.PathLike[str], width_inches: float = 8, height_inches: float = 5
) -> Iterator["Figure"]:
    """Gives a figure, and saves it whole as PDF, PNG or SVG if the block ends well."""
    check_plot_path(path)
    with plot_style():
        figure = new_figure(width_inches, height_inches)
        yield figure
        save_figure(figure, path)


@contextlib.contextmanager
def plot_style() -> Iterator[None]:
    """Make and save figures inside this: the program's own settings, such as TeX, must not reach them."""
    require_matplotlib()
    import matplotlib.style

    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        yield


def new_figure(width_inches: float, height_inches: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(figsize=(width_inches, height_inches))


def save_figure(figure: "Figure", path: str | os.PathLike[str]) -> None:
    kind, buffer = _format_of(path), io.BytesIO()
    figure.savefig(buffer, format=kind, metadata=_UNDATED[kind])
    write_atomically(os.fsdecode(path), buffer.getvalue())


def save_pages(figures: Iterable["Figure"], path: str | os.PathLike[str]) -> None:
    """One PDF, with a page for each figure."""
    from matplotlib.backends.backend_pdf import PdfPages

    buffer = io.BytesIO()
    with PdfPages(buffer, metadata=_UNDATED["pdf"]) as pages:
        for figure in figures:
            pages.savefig(figure)
    write_atomically(os.fsdecode(path), buffer.getvalue())


def _format_of(path: str | os.PathLike[str]) -> str:
    return extension_of(path, PLOT_EXTENSIONS).removeprefix(".")


def require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise OpprofError(
            f'a plot needs matplotlib ({error}). In the opprof clone, run: pip install ".[plot]"'
        ) from None
