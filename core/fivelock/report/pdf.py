"""HTML to PDF, with nothing fetched."""

import contextlib
import functools
import importlib
import io
import shutil
import sys
import threading

from fivelock.spec.errors import BadInput

_RENDERING = threading.Lock()  # The dashboard's sessions are threads, and Pango's font maps are not made for them.


@functools.cache
def pdf_problem() -> str | None:
    """Why no PDF can be made on this machine, with the line to type; None if one can."""
    try:
        # Without Pango, WeasyPrint prints advice of its own, which would spoil a command's JSON.
        with contextlib.redirect_stdout(io.StringIO()):
            importlib.import_module("weasyprint")
    except OSError:
        return (
            "A PDF needs the Pango library, which is missing here. The report can still be saved as HTML. "
            f"To install Pango, {_install_line()}"
        )
    return None


def _install_line() -> str:
    if sys.platform == "darwin":
        return "type this and start Fivelock again: brew install pango"
    if sys.platform == "win32":
        return "type this in an MSYS2 shell and start Fivelock again: pacman -S mingw-w64-ucrt-x86_64-pango"
    if shutil.which("dnf"):
        return "type this and start Fivelock again: sudo dnf install pango dejavu-sans-fonts"
    return "type this and start Fivelock again: sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 fonts-dejavu-core"


def to_pdf(html: str) -> bytes:
    """Call only where `pdf_problem` found none."""
    from weasyprint import HTML
    from weasyprint.urls import FatalURLFetchingError, URLFetcher

    fetcher = URLFetcher(allowed_protocols={"data"}, fail_on_errors=True)
    try:
        with _RENDERING:
            pdf: bytes = HTML(string=html, url_fetcher=fetcher).write_pdf()
    except FatalURLFetchingError as error:  # A BaseException, which would pass every caller's handler.
        raise BadInput(f"The report names a file or address, and Fivelock fetches none. {error}") from None
    return pdf
