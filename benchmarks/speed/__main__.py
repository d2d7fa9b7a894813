"""python -m benchmarks.speed [NAME ...]"""

import argparse

from benchmarks.runner import benchmarks

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time calibrant beside its peers.")
    parser.add_argument("names", nargs="*", help="the benchmarks to run; by default all")
    for main in benchmarks("benchmarks.speed", parser.parse_args().names).values():
        main()
