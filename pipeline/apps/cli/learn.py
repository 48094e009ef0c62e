"""`stridecast train` and `stridecast evaluate`.

Each command imports what it needs when it runs, so that `--help` does not wait for torch.
"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from pipeline.apps.cli import options
from pipeline.errors import InputError

if TYPE_CHECKING:
    from pipeline.research.datasets.sites import Split

train = Typer(help="Train the detector or a forecaster.", rich_markup_mode=None)
evaluate = Typer(help="Score forecasts or tracks against the truth.", rich_markup_mode=None)

WeightsFile = Annotated[
    Path, Option("--output", "-o", metavar="FILE", help="The .safetensors file to write.")
]
Steps = Annotated[
    int | None, Option(min=1, help="How long to train; each model has its own default.")
]


@train.command()
def detector(
    output: WeightsFile,
    data: Annotated[
        list[str] | None,
        Option(
            metavar="FOLDER[:WEIGHT][:above]",
            help="Labelled pictures, in YOLO's or Pascal VOC's layout. Repeat it to mix several. "
            "Add :above for pictures that look straight down.",
        ),
    ] = None,
    start: Annotated[
        str,
        Option(
            "--from",
            metavar="NAME|FILE",
            help="Fine-tune appearance, topview or a weights file; or start a new appearance "
            "network from imagenet, or a new topview network from scratch.",
        ),
    ] = "appearance",
    steps: Steps = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train or fine-tune the detector. The same command resumes it."""
    from pipeline.research.training.detector import train_detector
    from pipeline.research.training.detector_data import DataFolder

    _check_output(output, overwrite)
    folders = [DataFolder.parse(text) for text in data or []]
    losses = train_detector(output, folders, start, steps, seed, _torch_device(device))
    print(f"Validation loss: {losses.before:.4f} before, {losses.after:.4f} after")
    print(f"Wrote {output}")


@train.command()
def forecaster(
    output: WeightsFile,
    files: Annotated[
        list[Path] | None, Argument(help="Your own tracks.csv or other trajectory files.")
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="The public data sets, in place of your own files.")
    ] = None,
    fold: Annotated[
        str | None, Option(help="With --data: learn from ETH/UCY alone, without this scene.")
    ] = None,
    model: Annotated[str, Option(metavar="NAME", help="Which forecaster.")] = "social-lstm",
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change the network, as in --set cell=gru."),
    ] = None,
    start: Annotated[
        str | None, Option("--from", metavar="NAME|FILE", help="Fine-tune this model.")
    ] = None,
    rtrl: Annotated[
        bool, Option("--rtrl", help="Real-time recurrent learning, for --model rnn.")
    ] = False,
    steps: Steps = None,
    fps: options.FrameRate = None,
    scale: options.Scale = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train or fine-tune a forecaster. The same command resumes it."""
    if bool(files) == bool(data) or (fold and not data):
        raise InputError(
            "It is unclear what to learn from; "
            "give trajectory files, or --data with or without --fold."
        )
    from pipeline.research.training.models import train_named

    _check_output(output, overwrite)
    device = _torch_device(device)
    split = _read_split(files or [], data, fold, fps, scale)
    design = {}
    for change in changes or []:
        key, _, value = change.partition("=")
        design[key] = value
    train_named(
        model.lower(),
        split,
        output,
        changes=design,
        start=start,
        steps=steps,
        seed=seed,
        device=device,
        rtrl=rtrl,
    )
    print(f"Wrote {output}")


@evaluate.command()
def forecasts(
    files: Annotated[list[Path], Argument(help="Trajectory files.")],
    names: Annotated[
        list[str] | None,
        Option("--forecaster", metavar="NAME|FILE", help="Repeat it to compare several."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help="Also write the scores and pictures here."),
    ] = None,
    stream: Annotated[
        bool, Option("--stream", help="Feed each file once, in place of windows of 8 steps.")
    ] = False,
    noise: Annotated[
        float, Option(metavar="M", min=0, max=10, help="Jitter what the forecaster is fed.")
    ] = 0.0,
    oracle: Annotated[
        bool, Option("--oracle", help="Also score igp given each true destination.")
    ] = False,
    fps: options.FrameRate = None,
    scale: options.Scale = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score forecasters on recorded trajectories, beside constant velocity."""
    from pipeline.apps.cli.closing import print_table
    from pipeline.forecasting.registry import load_forecaster
    from pipeline.io.sinks.folder import RunFolder
    from pipeline.io.trajectories import read_trajectories
    from pipeline.io.trajectory_scenes import Scene
    from pipeline.research.evaluation.forecasts import COLUMNS, evaluate_forecaster

    folder = RunFolder(output, overwrite, files) if output else None
    scenes = [Scene.sample(read_trajectories(file, fps, scale)) for file in files]
    compared = [*(names or ["social-lstm"]), "constant-velocity"]
    models = {name: load_forecaster(name) for name in compared}
    scored = {}
    for name, model in models.items():
        scored[name] = evaluate_forecaster(model, scenes, stream, noise)
    if oracle:
        told = evaluate_forecaster(load_forecaster("igp"), scenes, stream, noise, oracle=True)
        scored["igp, told the destination (oracle)"] = told

    scores = {name: evaluation.scores for name, evaluation in scored.items()}
    rows = [[name, *(scores[name][column] for column in COLUMNS)] for name in scores]
    print_table(["forecaster", *COLUMNS], rows)
    if folder:
        from pipeline.research.evaluation.pictures import pictures

        folder.begin({"complete": False})
        try:
            for name, content in pictures(scored, models, scenes):
                folder.save(name, content)
            folder.finish({"complete": True, "stream": stream, "noise_m": noise, "scores": scores})
        finally:
            folder.release()
        print(f"Wrote {folder.path}: {', '.join(folder.files)}")


@evaluate.command()
def tracks(
    truth: Annotated[Path, Argument(help="MOTChallenge ground truth.")],
    found: Annotated[
        Path,
        Argument(metavar="TRACKS", help="A run's folder, its tracks.csv, or a MOTChallenge file."),
    ],
) -> None:
    """HOTA, MOTA and IDF1 by TrackEval, and the error on the ground where the truth has metres."""
    from pipeline.research.evaluation.tracks import evaluate_tracks

    tracks_file = found / "tracks.csv" if found.is_dir() else found
    print(json.dumps(evaluate_tracks(truth, tracks_file)))


def _check_output(output: Path, overwrite: bool) -> None:
    if output.suffix != ".safetensors":
        raise InputError(f"{output} does not end in .safetensors; give such a name with -o.")
    options.refuse_existing(output, overwrite)


def _torch_device(option: str | None) -> str:
    from pipeline.networks.engine import torch_device

    return torch_device(options.settings_from(device=option).device)


def _read_split(
    files: list[Path], data: Path | None, fold: str | None, fps: float | None, scale: float | None
) -> "Split":
    from pipeline.research.datasets import sites

    if not data:
        return sites.own_files(files, fps, scale)
    if fold:
        return sites.leave_one_out(data, fold)
    return sites.every_site(data)
