"""Write the table that `calibrant train` needs for the solar cells of `pip install elpv-dataset`.

    python examples/elpv_table.py cells.csv

The images and their defect ratings are by Buerhop-Lutz, Deitsch and colleagues
(https://github.com/zae-bayern/elpv-dataset), under CC BY-NC-SA 4.0: not for commercial use.
The table points at the images where pip put them, and copies none.
"""

import csv
import sys
from importlib.resources import files
from pathlib import Path


def main(out: str = "cells.csv") -> None:
    data = files("elpv_dataset") / "data"
    cells = [line.split() for line in (data / "labels.csv").read_text().splitlines()]
    with Path(out).open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["image", "defect", "mono"])
        table.writerows((data / path, defect, int(kind == "mono")) for path, defect, kind in cells)
    print(f"Wrote {len(cells):,} cells to {out}")


if __name__ == "__main__":
    main(*sys.argv[1:])
