from collections import Counter

from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.support.promises import Promises

QUICK = settings(
    max_examples=8, stateful_step_count=40, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)


def test_no_sequence_of_ordinary_acts_and_faults_breaks_a_promise(server):
    machine = type("Promises", (Promises,), {"server": server, "seen": Counter()})
    run_state_machine_as_test(machine, settings=settings(QUICK, max_examples=3) if server else QUICK)
    assert machine.seen["open"] > 10 and machine.seen["closed"] > 10
