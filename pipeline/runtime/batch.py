"""Every clip under a folder, on this machine or on a Ray cluster."""

import hashlib
import math
import os
import signal
import time
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.chain import Pipeline
from pipeline.core.settings import Settings
from pipeline.errors import InputError, StridecastError
from pipeline.io.sinks import locks
from pipeline.io.sinks.folder import RunFolder
from pipeline.io.sinks.listing import read_summary
from pipeline.io.video.opening import open_source
from pipeline.runtime.batch_table import Row, refuse_foreign_table, row_of, write_table
from pipeline.runtime.clips import find_clips
from pipeline.runtime.run import Run

_RAY_RETRIES = 3  # for a clip whose worker dies
_TABLE_INTERVAL_S = 2.0  # a table of thousands of clips is not rewritten for each one skipped


@dataclass(frozen=True)
class Job:
    """One clip to run."""

    name: str  # the clip's path within the batch's folder
    clip: Path
    output: Path
    settings: Settings | str  # or why the clip cannot be run


def find_jobs(
    folder: Path, output: Path, config: Path | None, changes: dict[str, Any]
) -> list[Job]:
    """A job for each clip under `folder`.

    A clip's settings are `config`, then each stridecast.toml on the way down to it, then its own
    CLIP.toml, then `changes`.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give one that holds clips.")
    folder = folder.resolve()
    output = output.resolve()
    _check_output(folder, output)
    base = Settings.load(config)
    base.changed(changes, "Options")  # a bad option is refused once, not for every clip

    jobs = []
    for clip, problem in find_clips(folder, output):
        name = clip.relative_to(folder)
        settings = problem or _clip_settings(folder, name, base, changes)
        jobs.append(Job(name.as_posix(), clip, output / name, settings))
    if not jobs:
        raise InputError(f"{folder} holds no clips; give a folder with video files in or below it.")
    return jobs


def _check_output(folder: Path, output: Path) -> None:
    if folder.is_relative_to(output):
        raise InputError(
            f"The results would be mixed with the clips in {folder}; choose another folder with -o."
        )
    refuse_foreign_table(output)


def _clip_settings(
    folder: Path, name: Path, base: Settings, changes: dict[str, Any]
) -> Settings | str:
    files = [folder / parent / "stridecast.toml" for parent in reversed(name.parents)]
    files.append(folder / f"{name}.toml")
    try:
        settings = base.overridden(*filter(Path.exists, files))
        return settings.changed(changes).with_absolute_paths()
    except InputError as error:
        return str(error)


def run_jobs(
    jobs: list[Job], output: Path, ray_address: str | None = None
) -> Generator[Row, None, None]:
    """Rows in the order in which the clips finish. However it ends, batch.csv has every clip."""
    ray = None if ray_address is None else _connect_to_ray(ray_address)
    finished = (run_job(job) for job in jobs) if ray is None else _run_on_ray(jobs, ray)
    rows: dict[str, Row] = {}

    def save() -> None:
        rows.update({job.name: _row_before_its_turn(job) for job in jobs if job.name not in rows})
        write_table(output, rows.values())

    saved_s = -math.inf
    with locks.using(output), closing(finished):
        try:
            for row in finished:
                rows[row["clip"]] = row
                if row["status"] != "skipped" and time.monotonic() - saved_s > _TABLE_INTERVAL_S:
                    save()
                    saved_s = time.monotonic()
                yield row
        finally:
            save()


def _row_before_its_turn(job: Job) -> Row:
    if isinstance(job.settings, str):
        return _failed(job, job.settings)
    with suppress(OSError):
        if earlier := _current_summary(job, _fingerprint(job.clip, job.settings)):
            return row_of(job.name, "skipped", earlier)
    return row_of(job.name, "pending", {})


def run_job(job: Job) -> Row:
    """Never raises for a bad clip. Safe to repeat after a crash."""
    if isinstance(job.settings, str):
        return _failed(job, job.settings)
    try:
        return _run_or_skip(job, job.settings)
    except StridecastError as error:
        return _failed(job, str(error))
    except Exception as error:  # one clip must not end an archive's run
        return _failed(job, f"{type(error).__name__}: {error}")


def _run_or_skip(job: Job, settings: Settings) -> Row:
    fingerprint = _fingerprint(job.clip, settings)
    if earlier := _current_summary(job, fingerprint):
        return row_of(job.name, "skipped", earlier)
    folder = RunFolder(job.output, overwrite=True, inputs=[job.clip, *settings.input_files])
    with open_source(job.clip, settings.source) as source:
        run = Run(Pipeline(settings), source, folder, notes={"fingerprint": fingerprint})
        summary = run.execute()
    return row_of(job.name, "done" if summary["complete"] else "partial", summary)


def _current_summary(job: Job, fingerprint: str) -> dict[str, Any] | None:
    """The summary of an earlier run like this one, if it finished and its files are all there."""
    try:
        summary = read_summary(job.output)
    except InputError:
        return None
    is_whole = all((job.output / name).exists() for name in summary["files"])
    is_current = summary.get("fingerprint") == fingerprint
    return summary if summary.get("complete") and is_whole and is_current else None


def _fingerprint(clip: Path, settings: Settings) -> str:
    """Changes when the clip, the settings or a file that they name does."""
    digest = hashlib.sha256(settings.model_dump_json(exclude={"server"}).encode())
    for file in filter(Path.is_file, settings.input_files):
        digest.update(file.read_bytes())
    status = clip.stat()
    return f"{status.st_size}-{int(status.st_mtime)}-{digest.hexdigest()[:24]}"


def _run_on_ray(jobs: list[Job], ray: Any) -> Generator[Row, None, None]:
    try:
        task = ray.remote(num_cpus=1, max_retries=_RAY_RETRIES)(run_job)
        pending = {task.remote(job): job for job in jobs}
        while pending:
            (finished,), _ = ray.wait(list(pending))
            job = pending.pop(finished)
            try:
                yield ray.get(finished)
            except ray.exceptions.RayError as error:
                problem = f"The cluster could not run it ({type(error).__name__})"
                yield _failed(job, f"{problem}; check that each node has Stridecast.")
    finally:
        ray.shutdown()


def _connect_to_ray(address: str) -> Any:
    """Returns the module `ray`, which is optional."""
    if address in ("", "local"):  # Ray would start a cluster of its own, open to the network
        raise InputError(
            "--ray takes the address of a running cluster; leave it out to run on this machine."
        )
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError:
        raise InputError(
            '--ray needs Ray; install it with pip install ".[ray]" in a checkout.'
        ) from None
    # Left alone, Ray tries a dead address for a quarter of an hour.
    os.environ.setdefault("RAY_py_gcs_connect_timeout_s", "5")
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "1")
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, logging_level="critical", log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError):
        raise InputError(
            f"No Ray cluster answers at {address}; "
            "start one with `ray start --head`, and give its address."
        ) from None
    signal.signal(signal.SIGTERM, on_sigterm)  # Ray has put its own in place
    return ray


def _failed(job: Job, problem: str) -> Row:
    return row_of(job.name, "failed", {"problem": problem})
