# Needs Python 3.11+ and make. uv is fetched into .tools/ when it is not on the PATH.
PYTHON ?= python3
UV := $(or $(shell command -v uv 2>/dev/null),.tools/bin/uv)

.PHONY: demo test lint install lowest

demo: $(UV)
	$(UV) run --no-dev churnwatch demo

test: install
	$(UV) run --no-sync pytest -n 2 --dist loadfile

lint: install
	$(UV) run --no-sync ruff check .
	$(UV) run --no-sync ruff format --check .
	$(UV) run --no-sync mypy evalcore flows
	$(UV) run --no-sync lint-imports

# The oldest allowed version of each direct dependency, on a few tests that reach the main ones.
LOWEST_TESTS = tests/test_notify.py tests/sources/test_layouts.py tests/stats/test_intervals.py \
	tests/flows/test_cli.py::test_the_other_commands_print_one_object \
	tests/flows/test_cli.py::test_a_mistake_gets_a_remedy_and_no_traceback \
	tests/store/test_ledger.py::test_text_and_instants_come_back_as_they_went_in \
	tests/jobs/test_export_model.py::test_the_winner_loads_as_documented_and_scores_a_raw_file \
	tests/flows/web/test_access.py::test_each_route_admits_its_roles_and_no_wrong_revoked_or_expired_token \
	tests/jobs/test_deliver.py::test_metrics_follow_the_programme \
	tests/jobs/test_report.py::test_a_drill_down_is_made_once_and_only_for_a_batch_that_drifted \
	tests/flows/test_weekly.py::test_a_pause_is_a_successful_run

lowest: $(UV)
	$(UV) venv --quiet --clear .lowest
	$(UV) pip install --quiet --python .lowest --no-compile-bytecode --resolution lowest-direct \
		--all-extras --requirements pyproject.toml --editable .
	$(UV) pip install --quiet --python .lowest --no-compile-bytecode \
		aiosmtpd hypothesis openpyxl pytest pytest-xdist time-machine
	.lowest/bin/pytest -n 2 --dist loadfile $(LOWEST_TESTS)

install: $(UV)
	$(UV) sync --all-extras

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
