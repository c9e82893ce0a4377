"""retryd reload and retryd drain, and how they find their process."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import BINARY, PATIENCE, Gate, Sidecar, addresses, reply

AS_ROOT = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


@pytest.fixture
def tell(retryd):
    """Runs a command with the sidecar's own options."""
    return lambda sidecar, command: retryd(command, *sidecar.process.args[1:])


def test_reload_applies_the_file_and_prints_the_result(start_sidecar, upstream, tell):
    upstream.plays(reply(503))
    sidecar = start_sidecar(ini="")
    sidecar.ini.write_text("[retry]\nmax_attempts = 1\n")
    result = tell(sidecar, "reload")
    assert (result.returncode, result.stderr) == (0, "retryd: reloaded the settings\n")
    assert sidecar.get().attempts == 1


def test_reload_waits_for_a_new_name(start_sidecar, upstream, tell):
    sidecar = start_sidecar(ini="[upstream]\nurl = unix:/nonexistent\n", to=None)
    sidecar.ini.write_text(f"[upstream]\nurl = http://localhost:{upstream.port}\n")
    result = tell(sidecar, "reload")
    assert (result.returncode, result.stderr) == (0, "retryd: reloaded the settings\n")
    assert sidecar.get().status == 200


def test_an_edited_or_broken_file_still_leads_to_its_process(start_observed, free_port, tell):
    address = ("127.0.0.1", free_port())
    sidecar = start_observed(ini=f"[listen]\naddress = {addresses.spell(address)}\n",
                             address=address, listen=False)
    sidecar.ini.write_text(f"[listen]\naddress = 127.0.0.1:{free_port()}\n")
    result = tell(sidecar, "reload")
    assert result.returncode == 0 and "restart" in result.stderr
    sidecar.ini.write_text("[retry]\nmax_attempts = 0\n")
    result = tell(sidecar, "reload")
    assert result.returncode == 2 and result.stderr.count(f"{sidecar.ini}:2: ") == 1
    assert result.stderr in sidecar.stderr
    assert sidecar.admin.metrics().sum("failed_reloads_total") == 1
    assert tell(sidecar, "drain").returncode == 0
    assert sidecar.admin.status("/readyz") == 503


def test_a_drain_ends_all_waiting_and_outlasts_a_reload(start_observed, upstream, tell):
    sidecar = start_observed({"retry.deadline": "10m"})
    upstream.close()
    waiting = sidecar.connect().send_request()
    sidecar.admin.when("waiting_requests", 1)
    assert tell(sidecar, "drain").returncode == 0
    assert waiting.read_response().stop == "unavailable"
    assert tell(sidecar, "reload").returncode == 0
    response = sidecar.get()
    assert (response.stop, response.field("Connection")) == ("unavailable", "close")
    assert [sidecar.admin.status(path) for path in ("/readyz", "/healthz")] == [503, 200]


def test_a_drain_leaves_a_long_request_to_the_first_signal(sidecar, upstream, tell):
    gate = Gate()
    upstream.plays(gate.then(reply(200)))
    client = sidecar.connect().send_request()
    gate.wait_for()
    assert tell(sidecar, "drain").returncode == 0
    sidecar.signal(signal.SIGTERM)
    sidecar.wait_for_stderr("draining")
    gate.release()
    assert client.read_response().status == 200


def test_during_a_restart_the_new_process_is_told(start_sidecar, upstream, tell, tmp_path):
    gate = Gate()
    upstream.plays(gate.then(reply(200)))
    old = start_sidecar(address=str(tmp_path / "s"))
    old.connect().send_request()
    gate.wait_for()
    old.signal(signal.SIGTERM)
    old.wait_for_stderr("draining")
    result = tell(old, "reload")
    assert result.returncode == 1 and "no retryd is running" in result.stderr
    new = start_sidecar(address=old.address)
    assert tell(old, "reload").returncode == 0 and "reloaded" in new.stderr
    gate.release()


def test_one_relative_path_in_two_folders_is_two_sidecars(start_sidecar, retryd, tmp_path_factory):
    folders = [tmp_path_factory.mktemp("here") for _ in range(2)]
    sidecars = [start_sidecar(listen="unix:s", cwd=folder) for folder in folders]
    assert retryd("reload", "--listen", "unix:s", cwd=folders[1]).returncode == 0
    assert ["reloaded" in each.stderr for each in sidecars] == [False, True]
    assert retryd("reload", "--listen", f"unix:{folders[0]}/s").returncode == 0
    assert "reloaded" in sidecars[0].stderr


def test_on_port_0_only_the_file_tells_sidecars_apart(start_sidecar, tell):
    first, second = (start_sidecar(ini="", listen="127.0.0.1:0") for _ in range(2))
    assert tell(second, "reload").returncode == 0
    assert ["reloaded" in each.stderr for each in (first, second)] == [False, True]
    start_sidecar(listen="127.0.0.1:0", args=["-c", first.ini])
    result = tell(first, "drain")
    assert result.returncode == 1 and "several" in result.stderr


def as_user(number):
    return {"user": number, "group": number, "extra_groups": []}


@pytest.fixture
def unprivileged(cleanup, free_port, upstream, tmp_path):
    """A sidecar of user 65532, from a copy that any user may run."""
    folder = cleanup.enter_context(tempfile.TemporaryDirectory())
    os.chmod(folder, 0o755)
    address = ("127.0.0.1", free_port())
    environment = {"TSAN_OPTIONS": ""}  # they name a file in the checkout, which may be private
    sidecar = Sidecar([shutil.copy(BINARY, folder), "--listen", addresses.spell(address),
                       "--upstream", upstream.url], environment, address, tmp_path,
                      **as_user(65532))
    cleanup.callback(sidecar.stop)
    sidecar.wait_for_stderr("listening on")
    return sidecar


def reload_as(user, sidecar):
    program, *options = sidecar.process.args
    return subprocess.run([program, "reload", *options], capture_output=True, text=True,
                          timeout=PATIENCE, env={}, **as_user(user))


def control_name(sidecar):
    held = {os.readlink(fd) for fd in Path(f"/proc/{sidecar.process.pid}/fd").iterdir()}
    [name] = [name for inode, name in re.findall(r"(\d+) @(retryd/\S+)",
                                                 Path("/proc/net/unix").read_text())
              if f"socket:[{inode}]" in held]
    return name


def python_as(user, script, name):
    prelude = "import socket, sys; s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); " \
              "name = '\\0' + sys.argv[1]; "
    return subprocess.Popen([sys.executable, "-uc", prelude + script, name], stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE, cwd="/", **as_user(user))


@AS_ROOT
def test_only_its_own_user_and_root_are_obeyed(unprivileged):
    result = reload_as(65533, unprivileged)
    assert result.returncode == 1 and "another user" in result.stderr
    script = "s.connect(name); print('connected'); s.send(b'r'); print(end=s.recv(99).decode())"
    with python_as(65533, script, control_name(unprivileged)) as stranger:
        assert stranger.stdout.read() == b"connected\n"
    assert "reloaded" not in unprivileged.stderr
    assert [reload_as(user, unprivileged).returncode for user in (65532, 0)] == [0, 0]


@AS_ROOT
def test_another_users_imitation_is_passed_over(unprivileged):
    name = control_name(unprivileged).rpartition("/")[0] + "/0"
    with python_as(65533, "s.bind(name); s.listen(); print(); sys.stdin.read()", name) as imitator:
        assert imitator.stdout.readline() == b"\n"
        assert reload_as(65532, unprivileged).returncode == 0
        assert "several" in reload_as(0, unprivileged).stderr
    assert unprivileged.stderr.count("reloaded") == 1
