"""Image files into arrays, and their split into training and test sets."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.progress import progress
from calibrant.words import count

MOST_BYTES = 16 * 2**30
_MOST_LISTED = 50


@dataclass(frozen=True)
class Images:
    """All that a training run sees. Pixels are bytes, by image, row, column and channel."""

    training: np.ndarray
    targets: np.ndarray
    test: np.ndarray

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for array in (self.training, self.targets, self.test):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def split(subjects: np.ndarray, test_size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows for training and for testing, which share no subject.

    Subjects are held out at random until they have `test_size` rows. The surplus is in neither set.
    """
    rng = np.random.default_rng(seed)
    _, codes, sizes = np.unique(subjects, return_inverse=True, return_counts=True)
    order = rng.permutation(len(sizes))
    needed = np.searchsorted(np.cumsum(sizes[order]), test_size) + 1
    if needed >= len(sizes):
        who = "" if len(sizes) == len(subjects) else f" of {count(len(sizes), 'subject')}"
        raise CalibrantError(
            f"Holding out {test_size:,} of the {count(len(subjects), 'image')}{who} for testing "
            "leaves none to train on. Lower --test-size, or add "
            + ("subjects." if who else "images.")
        )
    held_out = np.isin(codes, order[:needed])
    test = rng.choice(np.flatnonzero(held_out), test_size, replace=False)
    return np.flatnonzero(~held_out), np.sort(test)


def read_pixels(paths: Sequence[Path], places: Sequence[str], size: int) -> np.ndarray:
    """Every image as a square of `size` pixels, or a refusal that lists those that fail."""
    if (needed := len(paths) * size * size * 3) > MOST_BYTES:
        raise CalibrantError(
            f"{count(len(paths), 'image')} of {size} pixels a side take {needed / 2**30:,.0f} GiB, "
            f"and the limit is {MOST_BYTES // 2**30} GiB. Lower --size."
        )
    pixels = np.empty((len(paths), size, size, 3), np.uint8)
    faults = []
    with progress("Reading images", len(paths)) as advance, ThreadPoolExecutor() as pool:
        for row, square in enumerate(pool.map(lambda path: _square(path, size), paths)):
            if isinstance(square, str):
                faults.append(f"  {places[row]}: {paths[row]} ({square})")
            else:
                pixels[row] = square
            advance(1)
    if faults:
        head = f"{len(faults):,} of the {count(len(paths), 'image')} cannot be read:"
        if len(faults) > _MOST_LISTED:
            faults[_MOST_LISTED:] = [f"  and {len(faults) - _MOST_LISTED:,} more"]
        remedy = "Paths start from the table's folder. Mend these rows or remove them."
        raise CalibrantError("\n".join([head, *faults, remedy]))
    return pixels


def _square(path: Path, size: int) -> np.ndarray | str:
    """An image's pixels, or what is wrong with it."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
        if image.mode in ("I", "F"):
            return "32-bit pixels have no fixed range; save it with 8 or 16 bits"
        if image.mode.startswith("I;16"):  # Pillow would clip these to white
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return np.asarray(image.convert("RGB").resize((size, size), Image.Resampling.BILINEAR))
    except FileNotFoundError:
        return "missing"
    except UnidentifiedImageError:
        return "not an image"
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        return getattr(error, "strerror", None) or str(error)
