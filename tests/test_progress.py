import logging
import time

from sqdl import progress


def test_only_a_slow_step_says_what_it_is_doing(caplog, monkeypatch):
    monkeypatch.setattr(progress, "FIRST_NOTICE_SECONDS", 0.2)
    with caplog.at_level(logging.INFO, "sqdl"):
        with progress.step("Quick"):
            pass
        with progress.step("Slow"):
            deadline = time.monotonic() + 20
            while not caplog.records and time.monotonic() < deadline:
                time.sleep(0.05)
    assert {record.getMessage().split()[0] for record in caplog.records} == {"Slow..."}
