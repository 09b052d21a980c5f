"""Progress on standard error, where that is a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from server.cli.source_file import Upload


@contextmanager
def showing_progress(upload: Upload) -> Iterator[Iterator[bytes]]:
    console = Console(stderr=True)
    columns = (SpinnerColumn(), TextColumn("{task.description}"), BarColumn(), DownloadColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as progress:
        # One more than will be counted: at the total, rich stops the spinner while the server is still at work.
        task = progress.add_task("Copying", total=upload.size_bytes + 1)

        def counted() -> Iterator[bytes]:
            for chunk in upload.chunks:
                yield chunk
                progress.advance(task, len(chunk))
            progress.update(task, description="Checking and installing")

        yield counted()
