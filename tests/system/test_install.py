"""From the sources to a running sidecar, far from this checkout."""

import os
import shutil
import subprocess

import pytest

from harness import SANITIZED, SOURCE_ROOT, Sidecar, addresses, reply

pytestmark = pytest.mark.skipif(SANITIZED, reason="builds a binary of its own, so it runs once")


def run(script, folder):
    result = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
    return result.stdout + result.stderr


def files_in(prefix):
    return {str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()}


@pytest.fixture
def install(tmp_path):
    def from_source(source):
        run(f"./configure --prefix={tmp_path}/prefix CFLAGS=-O0; make install", source)
        return tmp_path / "prefix"
    return from_source


@pytest.fixture
def expect_it_retries(upstream, free_port, cleanup, tmp_path):
    def check(prefix):
        upstream.plays(reply(503), reply(200, b"second time"))
        address = ("127.0.0.1", free_port())
        sidecar = Sidecar([prefix / "bin/retryd", "-c", prefix / "etc/retryd/retryd.ini",
                           "--listen", addresses.spell(address), "--upstream", upstream.url],
                          None, address, tmp_path, cwd="/")
        cleanup.callback(sidecar.stop)
        sidecar.wait_for_stderr("retryd: listening on ")
        response = sidecar.get()
        assert (response.body, response.attempts) == (b"second time", 2)
    return check


def test_from_a_tarball(install, expect_it_retries, tmp_path):
    shutil.copytree(SOURCE_ROOT, tmp_path / "copy",
                    ignore=shutil.ignore_patterns(".build", ".git", "autom4te.cache"))
    run("cd copy; autoreconf --install; ./configure; make dist; cd ..;"
        "mkdir source; tar -xf copy/retryd-*.tar.gz -C source --strip-components=1", tmp_path)
    shutil.rmtree(tmp_path / "copy")
    prefix = install(tmp_path / "source")
    shutil.rmtree(tmp_path / "source")
    expect_it_retries(prefix)
    scenarios = {f"share/retryd/scenarios/{path.name}"
                 for path in SOURCE_ROOT.glob("etc/scenarios/*.ini")}
    assert files_in(prefix) == scenarios | {
        "bin/retryd", "etc/retryd/retryd.ini", "lib/systemd/system/retryd.service",
        "lib/systemd/system/retryd.socket", "share/doc/retryd/dashboard.json",
        "share/doc/retryd/alerts.yml", "share/doc/retryd/retryd.ini", "share/man/man1/retryd.1"}
    unit = prefix / "lib/systemd/system/retryd.service"
    assert f"RETRYD_CONFIG={prefix}/etc/retryd/retryd.ini\n" in unit.read_text()
    verdict = run(f"systemd-analyze verify --man=no {unit} {unit.with_suffix('.socket')}", tmp_path)
    assert "retryd.s" not in verdict


@pytest.mark.skipif(not (SOURCE_ROOT / ".git").exists(), reason="this is not a git checkout")
def test_from_a_clone_and_the_users_settings_survive(install, expect_it_retries, tmp_path):
    source = tmp_path / "source"
    subprocess.run(["git", "clone", "--quiet", SOURCE_ROOT, source], check=True)
    run("autoreconf --install", source)
    prefix = install(source)
    expect_it_retries(prefix)
    run("make uninstall", source)
    assert files_in(prefix) == set()

    settings = prefix / "etc/retryd/retryd.ini"
    settings.write_text("; mine\n")
    os.utime(settings, (0, 0))
    run("make install; make uninstall", source)
    assert (files_in(prefix), settings.read_text()) == ({"etc/retryd/retryd.ini"}, "; mine\n")


@pytest.mark.parametrize("command", ["./configure", "etc/quickstart", "tests/run"])
def test_an_old_compiler_is_named_in_one_line(command, tmp_path):
    compiler = tmp_path / "old-gcc"
    compiler.write_text('#!/bin/sh\ncase $1 in -dumpversion | --version) echo 12.2; exit; esac\n'
                        'exec gcc -U__GNUC__ -D__GNUC__=12 "$@"\n')
    compiler.chmod(0o755)
    result = subprocess.run([SOURCE_ROOT / command], cwd=tmp_path, capture_output=True, text=True,
                            env={**os.environ, "CC": str(compiler)})
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and "12.2" in line and "needs GCC 16 or later" in line
