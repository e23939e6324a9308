from collections import Counter

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.support.promises import Promises

QUICK = settings(
    max_examples=4, stateful_step_count=40, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)


def test_no_sequence_of_ordinary_acts_and_faults_breaks_a_promise(server):
    machine = type("Promises", (Promises,), {"server": server, "seen": Counter()})
    run_state_machine_as_test(seed(0)(machine), settings=settings(QUICK, max_examples=2) if server else QUICK)
    assert machine.seen["open"] > 10 and machine.seen["closed"] > 10
    assert server or machine.seen["withdrawn"]
