"""Times `paired_bootstrap` beside a scikit-learn loop and rapidstats: two models, ROC-AUC and average precision.

`python -m benchmarks.speed --only bootstrap` sets up the peer and runs this.

Each contender runs in a process of its own, on the same arrays, after a warm-up, and imports are not timed. On large
cases a peer runs two short bootstraps and is extrapolated along the line through them, so its set-up counts once.
rapidstats resamples rows and one model at a time, which is less than the others do.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

RESAMPLES = 2000
TRIES = 6


@dataclass(frozen=True)
class Case:
    rows: int
    customers: int
    peer_resamples: int
    churn_rate: float = 0.1


@dataclass(frozen=True)
class Timing:
    contender: str
    seconds: float  # for all resamples
    peak_mb: float  # of the whole process
    extrapolated: bool


CASES = (
    Case(399, 57, RESAMPLES, 0.3),
    Case(200_000, 25_000, 60),
    Case(200_000, 25_000, 60, 0.5),
    Case(2_000_000, 250_000, 8),
)


def measure(case: Case, peer_python: Path | None = None, *, peers: bool = True) -> list[Timing]:
    """churnwatch's timing first, then each peer's. Without `peer_python`, rapidstats is left out.

    A peer that crashes on every try is named on standard error and left out. rapidstats 0.4.2 often does at 399 rows.
    """
    pythons = {"churnwatch": sys.executable} | ({"scikit-learn loop": sys.executable} if peers else {})
    if peers and peer_python:
        pythons |= dict.fromkeys(("rapidstats", "rapidstats, Poisson"), str(peer_python))
    timings = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "case.npz"
        np.savez(file, *simulate(case))
        for name, python in pythons.items():
            resamples = RESAMPLES if name == "churnwatch" else case.peer_resamples
            command = [python, __file__, "--worker", name, str(file), str(resamples)]
            for _ in range(TRIES):
                done = subprocess.run(command, check=name == "churnwatch", stdout=subprocess.PIPE)
                if not done.returncode:
                    break
            if done.returncode:
                print(f"  {name} crashed with status {done.returncode}, and has no timing", file=sys.stderr)
                continue
            seconds, peak = json.loads(done.stdout)
            timings.append(Timing(name, seconds, peak, resamples < RESAMPLES))
    return timings


def simulate(case: Case) -> list[Any]:
    """Labels, two models' untied scores and the customer of each row, in no order."""
    rng = np.random.default_rng(0)
    customers = rng.permutation(np.arange(case.rows) % case.customers)
    risk = rng.normal(size=case.customers)[customers] + rng.normal(size=case.rows)
    labels = risk > np.quantile(risk, 1 - case.churn_rate)
    scores = [1 / (1 + np.exp(2 - risk - noise * rng.normal(size=case.rows))) for noise in (2.0, 1.8)]
    return [labels, *scores, customers]


def _churnwatch(labels: Any, old: Any, new: Any, customers: Any, resamples: int) -> object:
    from evalcore.stats import paired_bootstrap

    return paired_bootstrap(labels, old, new, customers, resamples=resamples)


def _scikit_learn(labels: Any, old: Any, new: Any, customers: Any, resamples: int) -> object:
    """The quick way to write the loop: a resample is a vector of weights, so no row is copied."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    rng, count, deltas = np.random.default_rng(0), customers.max() + 1, []
    for _ in range(resamples):
        weights = np.bincount(rng.integers(count, size=count), minlength=count)[customers]
        deltas.append(
            [
                metric(labels, new, sample_weight=weights) - metric(labels, old, sample_weight=weights)
                for metric in (roc_auc_score, average_precision_score)
            ]
        )
    return np.quantile(deltas, [0.025, 0.975], axis=0)


def _rapidstats(method: str) -> Callable[..., object]:
    def run(labels: Any, old: Any, new: Any, customers: Any, resamples: int) -> object:
        from rapidstats import Bootstrap  # type: ignore[import-not-found]

        boot = Bootstrap(iterations=resamples, seed=0, sampling_method=method)
        return [metric(labels, scores) for metric in (boot.roc_auc, boot.average_precision) for scores in (old, new)]

    return run


def _work(name: str, file: str, resamples: int) -> None:
    contenders: dict[str, Callable[..., object]] = {
        "churnwatch": _churnwatch,
        "scikit-learn loop": _scikit_learn,
        "rapidstats": _rapidstats("multinomial"),
        "rapidstats, Poisson": _rapidstats("poisson"),
    }
    columns = list(np.load(file).values())

    def seconds(count: int) -> float:
        start = time.perf_counter()
        contenders[name](*columns, count)
        return time.perf_counter() - start

    contenders[name](*(column[:399] for column in columns), 2)
    total = seconds(resamples)
    if resamples < RESAMPLES:
        total += (total - seconds(2)) / (resamples - 2) * (RESAMPLES - resamples)
    elif total < 2:
        total = float(np.median([total, seconds(resamples), seconds(resamples)]))
    print(json.dumps([total, _peak_mb()]))


def _peak_mb() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # Linux's getrusage would count the parent's memory too
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python", type=Path, help="the Python of an environment that has rapidstats")
    parser.add_argument("--rows", type=int, nargs="+", choices={case.rows for case in CASES}, help="only these cases")
    parser.add_argument("--no-peers", action="store_true", help="time churnwatch alone")
    parser.add_argument("--worker", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        _work(options.worker[0], options.worker[1], int(options.worker[2]))
        return
    for case in CASES:
        if options.rows and case.rows not in options.rows:
            continue
        print(
            f"\n{case.rows:,} rows, {case.customers:,} customers, {case.churn_rate:.0%} churn, {RESAMPLES:,} resamples"
        )
        ours, *others = measure(case, options.peer_python, peers=not options.no_peers)
        print(f"  {ours.contender:<22}{ours.seconds:>10.3f} s   peak {ours.peak_mb:,.0f} MB")
        for each in others:
            note = f" (from {case.peer_resamples} resamples)" if each.extrapolated else ""
            print(f"  {each.contender:<22}{each.seconds:>10.3f} s   {each.seconds / ours.seconds:,.0f} × ours{note}")


if __name__ == "__main__":
    main()
