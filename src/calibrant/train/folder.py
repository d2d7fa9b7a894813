"""The run folder: what has been trained so far, kept so that an interruption loses no snapshot.

run.json                    the format's version, the recipe and a fingerprint of the data
predictions.csv             the test rows, with a column for each finished snapshot
runs/NAME/step1000.npy      one snapshot's predictions
runs/NAME/step1000.pt       the weights and momentum of an unfinished run's latest snapshot
runs/NAME/diverged.txt      why a run stopped early
"""

import io
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock, Timeout

from calibrant.errors import CalibrantError
from calibrant.train.recipe import Recipe, Run, flag

if TYPE_CHECKING:
    from calibrant.train.fit import Stretch

FORMAT = 1
_LOCK = ".lock"


class Folder:
    def __init__(self, path: Path, recipe: Recipe, fingerprint: str) -> None:
        self.path, self.recipe = path, recipe
        self.table = path / "predictions.csv"
        self._manifest_file = path / "run.json"
        self._manifest: dict[str, Any] = {
            "format": FORMAT,
            "recipe": asdict(recipe),
            "data": fingerprint,
            "pretrained": {},
        }

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for this grid, unless it belongs to something else."""
        if not self._manifest_file.exists() and self.path.exists():
            ours = (_LOCK, "run.json.part")
            if self.path.is_file() or any(file.name not in ours for file in self.path.iterdir()):
                raise CalibrantError(
                    f"'{self.path}' exists and is not a run folder. Give --out a new name."
                )
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / _LOCK, timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise CalibrantError(
                f"Another `calibrant train` is working in '{self.path}'. "
                "Wait for it, or give --out a new name."
            ) from None
        try:
            if self._manifest_file.exists():
                self._adopt_manifest()
            yield
        finally:
            lock.release()

    def _adopt_manifest(self) -> None:
        try:
            found = json.loads(self._manifest_file.read_bytes())
            if found["format"] != FORMAT:
                raise CalibrantError(
                    f"'{self.path}' is a run folder of format {found['format']}, and this version "
                    f"of calibrant reads format {FORMAT}. Upgrade calibrant."
                )
            changes = [
                f"{flag(field)} {found['recipe'][field]} (now {value})"
                for field, value in self._manifest["recipe"].items()
                if found["recipe"][field] != value
            ]
            if not changes and found["data"] != self._manifest["data"]:
                changes = ["other images, targets or subjects"]
            self._manifest["pretrained"] = dict(found["pretrained"])
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
            raise CalibrantError(
                f"'{self._manifest_file}' is damaged, or is not calibrant's. Give --out a new name."
            ) from error
        if changes:
            raise self.mismatch(", ".join(changes))

    def mismatch(self, what: str) -> CalibrantError:
        return CalibrantError(
            f"'{self.path}' was started with {what}. "
            "Repeat the first command to resume it, or give --out a new name."
        )

    @property
    def pretrained(self) -> Mapping[str, bool]:
        """Whether each architecture that has been started here began from published weights."""
        return self._manifest["pretrained"]

    def begin(self, pretrained: Mapping[str, bool]) -> None:
        self._manifest["pretrained"].update(pretrained)
        write(self._manifest_file, json.dumps(self._manifest, indent=2).encode())

    def snapshots(self, run: Run) -> dict[int, np.ndarray]:
        """The predictions of a run's finished snapshots, by iteration."""
        files = {step: self._file(run, step, "npy") for step in self.recipe.snapshots}
        return {step: np.load(file) for step, file in files.items() if file.exists()}

    def divergence(self, run: Run) -> str | None:
        mark = self._mark(run)
        return mark.read_text(encoding="utf-8") if mark.exists() else None

    def reached(self, run: Run) -> int:
        """The iteration from which a run goes on; the last one if it has nothing left to do."""
        steps = [step for step in self.recipe.snapshots if self._file(run, step, "npy").exists()]
        if self._mark(run).exists() or steps == self.recipe.snapshots:
            return self.recipe.iterations
        return max((step for step in steps if self._file(run, step, "pt").exists()), default=0)

    def state(self, run: Run, iteration: int) -> bytes | None:
        return self._file(run, iteration, "pt").read_bytes() if iteration else None

    def record(self, run: Run, stretch: "Stretch") -> None:
        """Keep a stretch. Its predictions go last, so that any snapshot can be resumed."""
        state = self._file(run, stretch.iteration, "pt")
        state.parent.mkdir(parents=True, exist_ok=True)
        if stretch.state:
            write(state, stretch.state)
        if stretch.predictions is None:
            reason = f"diverged by iteration {stretch.iteration:,}: {stretch.divergence}"
            write(self._mark(run), reason.encode())
        else:
            buffer = io.BytesIO()
            np.save(buffer, stretch.predictions)
            write(self._file(run, stretch.iteration, "npy"), buffer.getvalue())
        for older in set(state.parent.glob("step*.pt")) - {state}:
            older.unlink()

    def _file(self, run: Run, iteration: int, suffix: str) -> Path:
        return self.path / "runs" / run.name / f"step{iteration}.{suffix}"

    def _mark(self, run: Run) -> Path:
        return self.path / "runs" / run.name / "diverged.txt"


def write(path: Path, content: bytes) -> None:
    """Replace a file whole or not at all."""
    part = path.with_name(path.name + ".part")
    with part.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    part.replace(path)
