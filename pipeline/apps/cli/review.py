"""The commands that work on a finished run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from pipeline.apps.cli import options
from pipeline.errors import InputError

if TYPE_CHECKING:
    from pipeline.apps.review.finished import FinishedRun

_EXPORT_NAMES = {
    "mot": "mot.txt",
    "pedpy": "pedpy.txt",
    "trajnet": "trajnet.ndjson",
    "video": "redrawn.mp4",
}

RunPath = Annotated[Path, Argument(metavar="RUN", help="A run's folder.")]
Format = Annotated[
    Literal["mot", "pedpy", "trajnet", "video"],
    Option("--format", case_sensitive=False, help="What to write."),
]
ExportFile = Annotated[
    Path | None, options.output("FILE", "A file in the run's folder if omitted.")
]
VideoConfig = Annotated[
    Path | None, options.valued("FILE", "For video: settings to change, such as the overlay's.")
]
MovedSource = Annotated[
    str | None, options.valued("FILE", "For video: the original clip, if it has moved.")
]


def export(
    run: RunPath,
    kind: Format,
    output: ExportFile = None,
    config: VideoConfig = None,
    source: MovedSource = None,
    blur: options.Blur = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a run for another tool, or draw its video again."""
    from pipeline.apps.review.exports import TEXT_FORMATS
    from pipeline.apps.review.finished import FinishedRun
    from pipeline.core.files import replacing, writing

    finished = FinishedRun(run)
    name = _EXPORT_NAMES[kind]
    path = output or run / name
    options.refuse_existing(path, overwrite)
    _refuse_unless_earlier_export(path, finished, name)
    is_in_run = path.resolve() == (run / name).resolve()
    destination = finished.folder.adding(name) if is_in_run else replacing(path)
    if kind == "video":
        from pipeline.apps.review.redraw import Redrawing

        settings = finished.settings.overridden(config).changed(options.changes_from(blur=blur))
        redrawing = Redrawing(finished, settings, source)
        with writing(path), destination as partial:
            redrawing.write(partial)
    else:
        text = TEXT_FORMATS[kind](finished)
        with writing(path), destination as partial:
            partial.write_bytes(text.encode())
    print(f"Wrote {path}")


def _refuse_unless_earlier_export(path: Path, run: "FinishedRun", name: str) -> None:
    is_earlier_export = name in run.folder.files and path.resolve() == (run.path / name).resolve()
    if path.exists() and not is_earlier_export:
        raise InputError(
            f"{path} is not an earlier export in the run's folder, so it will not be replaced; "
            "choose another name with -o."
        )


def report(run: RunPath) -> None:
    """Write report.html into a run's folder."""
    from pipeline.apps.review.finished import FinishedRun
    from pipeline.apps.review.report import report_html

    finished = FinishedRun(run)
    html = report_html(finished)
    with finished.folder.adding("report.html") as partial:
        partial.write_bytes(html.encode())
    print(f"Wrote {run / 'report.html'}")
