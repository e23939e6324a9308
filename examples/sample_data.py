"""Writes half a year of a simulated team's exports, up to the latest Sunday, to follow the tutorial with.

python examples/sample_data.py FOLDER
"""

import argparse
from datetime import UTC, datetime
from pathlib import Path

import tzlocal

from evalcore.rules.schedule import WEEK, Schedule
from evalcore.simulation.exports import Pipeline, frame_of
from evalcore.simulation.subscribers import Subscribers, Traits

WEEKS = 24


def main() -> None:
    """Runs the command line."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder, zone = parser.parse_args().folder, tzlocal.get_localzone()
    if (folder / "data").exists():
        parser.error(f"{folder / 'data'} already exists. Give a new folder.")
    latest = Schedule(zone).current(datetime.now(UTC))
    base = Subscribers(Traits(customers=8000), latest - WEEK * WEEKS, zone, seed=3)
    pipeline = Pipeline(base, folder, zone)
    for _ in range(WEEKS):
        pipeline.deliver(frame_of(base.batch(), "v1"))
        pipeline.live_week()
    pipeline.deliver(frame_of(base.batch(), "v1"))
    (folder / "sundays.sh").write_text(f"FIRST={latest - WEEK * WEEKS}\nLAST={latest - WEEK}\nTHIS={latest}\n")
    print(f"Wrote {WEEKS + 1} Sundays to {folder / 'data'}.")


if __name__ == "__main__":
    main()
