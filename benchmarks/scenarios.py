"""Runs a benchmark's scenarios over many seeds, as the command line asks."""

import argparse
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial


def main(description: str, scenarios: Sequence, *, run: Callable, report: Callable, first_seed: int) -> None:
    """Calls `run(scenario, seed)` for each seed, and then `report(scenario, runs)`. A scenario has a `title`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=first_seed)
    parser.add_argument("--only", default="", help="run the scenarios whose title contains this")
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.runs)
    with ProcessPoolExecutor(options.processes) as pool:
        for scenario in scenarios:
            if options.only in scenario.title:
                report(scenario, list(pool.map(partial(run, scenario), seeds)))
