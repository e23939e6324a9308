"""Runs the tests' state machine for many steps, and stops at the first broken promise.

python -m benchmarks.promises [--steps 100000] [--postgres] [--first-seed 0]
"""

import argparse
import gc
import logging
import time
from collections import Counter
from contextlib import nullcontext

import pyarrow as pa
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import invariant, run_state_machine_as_test

from tests.support.postgres import running_server
from tests.support.promises import Promises

ROUND = settings(
    max_examples=10,
    stateful_step_count=100,
    phases=[Phase.generate],
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    pa.set_cpu_count(1)  # the batches are too small to gain from threads
    gc.set_threshold(50_000)  # the default spends its time on the libraries' own objects
    counts: Counter[str] = Counter()
    with running_server() if options.postgres else nullcontext() as running:
        number = options.first_seed
        while counts["steps"] < options.steps:

            class Counted(Promises):
                server, seen = running, counts

                @invariant()
                def count(self) -> None:
                    counts["steps"] += 1

            run_state_machine_as_test(seed(number)(Counted), settings=ROUND)
            print(f"seed {number}: {dict(counts)}, {time.process_time():.0f} s of CPU", flush=True)
            number += 1


if __name__ == "__main__":
    main()
