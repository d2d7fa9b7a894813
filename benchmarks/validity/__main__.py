"""python -m benchmarks.validity [NAME ...] [--repetitions 2000]"""

import argparse

from benchmarks.runner import benchmarks

parser = argparse.ArgumentParser(description="Simulate coverage, width and error rates.")
parser.add_argument("names", nargs="*", help="the benchmarks to run; by default all")
parser.add_argument("--repetitions", type=int, default=2000)
arguments = parser.parse_args()
for main in benchmarks("benchmarks.validity", arguments.names).values():
    main(arguments.repetitions)
