"""Commands, options and exit statuses."""

import re
import subprocess

import pytest

from harness import BINARY, PATIENCE, SOURCE_ROOT
from harness.checking import UPSTREAM, check, values_of

COMMANDS = ["check", "probe", "reload", "drain", "delays", "simulate"]


def test_the_help_lists_every_command(retryd):
    assert re.findall(r"^  (\w+)  ", retryd("-h").stdout, re.MULTILINE) == COMMANDS


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_each_command_has_help_whose_options_are_in_the_man_page(retryd, command):
    result = retryd(*command.split(), "--help")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith(f"Usage: retryd {command}")
    options = set(re.findall(r"--[a-z]+", result.stdout))
    manual = (SOURCE_ROOT / "etc/retryd.1").read_text().replace("\\-", "-")
    assert {"--config", "--set"} <= options <= set(re.findall(r"--[a-z]+", manual))


def test_the_version_names_the_libraries(retryd):
    result = retryd("--version")
    assert result.returncode == 0
    assert re.findall(r"^(\w+) \d", result.stdout, re.MULTILINE) == [
        "retryd", "libevent", "OpenSSL", "llhttp", "nghttp2", "inih"]


@pytest.mark.parametrize("arguments, cause", [
    ("", "upstream.url is required"),
    ("--upstream http://127.0.0.1:3000 --set retry.deadline=1", "needs a unit"),
    ("chek", 'unknown command "chek" (did you mean check?)'),
    ("start", "the proxy itself needs none"),
    ("-c a.ini check", "a command comes before the options"),
    ("--bogus", "unknown option --bogus; see retryd --help"),
    ("check -x", "unknown option -x; see retryd check --help"),
    ("check --json", "unknown option --json"),
    ("check --listen", "--listen needs a value"),
    ("check a.ini", 'unexpected argument "a.ini"'),
    ("check -- a.ini", 'unexpected argument "a.ini"'),
    ("check -c a.ini -c b.ini", "only one settings file"),
    ("simulate", "SCENARIO is missing"),
])
def test_bad_usage_exits_with_2_and_says_why(retryd, arguments, cause):
    result = retryd(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("retryd: ") and cause in result.stderr


def test_the_last_flag_for_a_setting_wins():
    values = values_of(check(args=("--set=listen.address=:1", "--listen=:2", "--upstream",
                                   "http://a", "--set", "upstream.url=http://b:1")))
    assert (values["listen.address"], values["upstream.url"]) == (":2", "http://b:1")


def test_check_finds_a_certificate_that_cannot_be_read(tmp_path):
    checked = check("listen.cert_file=missing.pem", "listen.key_file=missing.pem", cwd=tmp_path)
    assert (checked.status, checked.stdout) == (2, "")
    assert "missing.pem" in checked.stderr


def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        result = subprocess.run([BINARY, "check", *UPSTREAM], stdout=full, stderr=subprocess.PIPE,
                                text=True, timeout=PATIENCE)
    assert result.returncode == 1 and "cannot write to stdout" in result.stderr
