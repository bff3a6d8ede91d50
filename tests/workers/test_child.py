import ctypes
import errno
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from rainfront.errors import InputError
from rainfront.times import parse_time
from tests.servers import group_is_alive, wait_for
from workers.child import Child, ChildError, ChildTimeoutError, MachineError

# Backtracks for ever inside the regular expression engine, which holds the interpreter's lock.
HANG = "import re; re.match('(a+)+$', 'a' * 99 + 'b')"


@pytest.fixture(scope="module")
def child():
    with closing(Child("json")) as child:
        yield child


def pid_of(child):
    return child.call(os.getpid, timeout_s=30)


def test_one_other_process_serves_call_after_call(child):
    assert pid_of(child) == pid_of(child) != os.getpid()
    assert child.call(bytes.upper, b"a" * 5_000_000, timeout_s=30) == b"A" * 5_000_000


def test_errors_come_back_and_leave_the_process_warm(child):
    before = pid_of(child)
    with pytest.raises(InputError, match="yesterday"):
        child.call(parse_time, "yesterday", timeout_s=30)
    with pytest.raises(ChildError, match="ZeroDivisionError"):
        child.call(divmod, 1, 0, timeout_s=30)
    assert pid_of(child) == before


def test_a_crash_in_native_code_costs_one_call_and_leaves_no_files(child):
    before, folder = pid_of(child), child.call(tempfile.mkdtemp, timeout_s=30)
    with pytest.raises(ChildError, match="crashed"):
        child.call(ctypes.string_at, 0, timeout_s=30)
    assert not Path(folder).exists()
    assert pid_of(child) != before


def test_a_full_disk_is_not_blamed_on_the_input(child):
    full = f"OSError({errno.ENOSPC}, 'full')"
    blaming = f"from rainfront.errors import InputError; raise InputError('corrupt') from {full}"
    for code in (f"raise {full}", blaming):
        with pytest.raises(MachineError, match="disk is full"):
            child.call(exec, code, timeout_s=30)


def test_nor_is_a_child_that_cannot_start():
    with closing(Child("no_such_module")) as child, pytest.raises(MachineError, match="start"):
        pid_of(child)


def test_what_native_code_prints_goes_through_the_log(child, caplog):
    child.call(os.write, 2, b"ERROR \xff forged\n", timeout_s=30)
    wait_for(lambda: "a child process printed: ERROR \ufffd forged" in caplog.messages)


def test_a_hang_is_ended(child):
    before = pid_of(child)
    with pytest.raises(ChildTimeoutError):
        child.call(exec, HANG, timeout_s=0.2)
    with pytest.raises(ProcessLookupError):
        os.kill(before, 0)
    assert pid_of(child) != before


def test_a_deadline_ends_with_its_call(child):
    before = pid_of(child)
    child.call(int, timeout_s=1)
    time.sleep(3.2)
    assert pid_of(child) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_stop_is_left_to_the_parent(child, number):
    before = pid_of(child)
    child.call(signal.raise_signal, number, timeout_s=30)
    assert pid_of(child) == before


def test_a_parent_that_forgets_its_child_still_exits():
    script = "from workers.child import Child; Child('json').call(int, timeout_s=30)"
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0


def test_niceness_is_the_childs_alone():
    own = os.nice(0)
    with closing(Child("json", niceness=19)) as child:
        assert child.call(os.nice, 0, timeout_s=30) == 19
    assert os.nice(0) == own


@pytest.mark.parametrize(
    ("busy_with", "timeout_s"),
    [("pass", 600), ("import time; time.sleep(600)", 600), (HANG, 2)],
    ids=["idle", "waiting", "hung"],
)
def test_no_orphan_outlives_a_killed_parent(busy_with, timeout_s):
    call = f"exec, {'print(1, flush=True); ' + busy_with!r}, timeout_s={timeout_s}"
    script = f"from workers.child import Child; c = Child('json'); c.call({call}); input()"
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", script], start_new_session=True, **pipes
    ) as parent:
        assert parent.stderr.readline() == b"a child process printed: 1\n"
        parent.kill()
    wait_for(lambda: not group_is_alive(parent.pid), 20, pause_s=0.1)
