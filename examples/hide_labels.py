"""Copy a fully labelled table with all but a random few of its labels hidden."""

import argparse

import numpy as np

import calibrant as cb

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table")
parser.add_argument("copy")
parser.add_argument("--gold", action="append", required=True, help="a column of labels")
parser.add_argument("--keep", type=int, required=True, help="the rows, or clusters, to leave")
parser.add_argument("--cluster", help="keep or hide whole clusters of this column")
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()

table = cb.read(arguments.table)
units = table[arguments.cluster].factorize()[0] if arguments.cluster else np.arange(len(table))
kept = np.random.default_rng(arguments.seed).permutation(units.max() + 1)[units] < arguments.keep
for column in arguments.gold:
    table[column] = table[column].where(kept)
table.to_csv(arguments.copy, index=False)
