"""Notices pages that failed to render. The product only logs such a failure, as the decision stands without them."""

import logging
import re
import subprocess
from contextlib import contextmanager

import pytest

_FAILURE = re.compile(r"the step (?:render-reports|drill-down) failed.*")


class _Listener(logging.Handler):
    def __init__(self, failures):
        super().__init__()
        self._failures = failures

    def emit(self, record):
        self._failures.extend(_FAILURE.findall(record.getMessage()))


@contextmanager
def listening():
    """Yields a list that gains each failure: of this process, and of each command whose output a test captures."""
    failures, communicate = [], subprocess.Popen.communicate

    def communicate_and_listen(process, *arguments, **options):
        outputs = communicate(process, *arguments, **options)
        for output in filter(None, outputs):
            failures.extend(_FAILURE.findall(output if isinstance(output, str) else output.decode(errors="replace")))
        return outputs

    logger, listener = logging.getLogger("evalcore.jobs"), _Listener(failures)
    logger.addHandler(listener)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subprocess.Popen, "communicate", communicate_and_listen)
        yield failures
    logger.removeHandler(listener)
