"""Fill a coding sheet from a table that has every label, as coders would."""

import argparse

import calibrant as cb

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sheet")
parser.add_argument("filled", help="the CSV file to write")
parser.add_argument("--truth", required=True, help="the fully labelled table")
parser.add_argument("--gold", required=True, help="its column of labels")
parser.add_argument("--key", required=True)
arguments = parser.parse_args()

sheet = cb.read(arguments.sheet)
labels = cb.read(arguments.truth).set_index(arguments.key)[arguments.gold]
sheet["gold_label"] = sheet[arguments.key].map(labels)
sheet.to_csv(arguments.filled, index=False)
