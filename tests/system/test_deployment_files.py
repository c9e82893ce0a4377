"""What docker/ and docs/operating.md say, against the binary and its tables."""

import configparser
import os
import re
import subprocess

import pytest
import yaml

from harness import BINARY, PATIENCE, SANITIZED, SOURCE_ROOT, Sidecar, addresses, wait_until

pytestmark = pytest.mark.skipif(SANITIZED, reason="runs once, on the plain build")


def read(path):
    return (SOURCE_ROOT / path).read_text()


def documented(heading):
    """The rows of a section's tables, by each `word` in their first column."""
    section = read("docs/operating.md").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [line.split("|")[1:] for line in section.splitlines() if line.startswith("| `")]
    return {word: row[1:] for row in rows for word in re.findall(r"`(\w+)`", row[0])}


def test_every_metric_is_documented_and_every_alert_uses_real_ones(start_observed):
    names = {f"retryd_{name}" for name in start_observed().admin.metrics().names}
    assert set(documented("Metrics")) == names
    assert set(re.findall(r"retryd_\w+", read("etc/alerts.yml"))) <= names


def test_every_alert_is_documented():
    assert set(documented("Alerts")) == set(re.findall(r"alert: (\w+)", read("etc/alerts.yml")))


def test_every_log_field_is_documented():
    fields = set(re.findall(r'\\"(\w+)\\":', read("src/report/log_line.c")))
    assert set(documented("Access log")) == fields


def test_every_stop_reason_is_documented():
    reasons = re.findall(r'^REASON\(\w+, "(\w+)"', read("src/policy/reasons.def"), re.MULTILINE)
    assert set(documented("Stop reasons")) == set(reasons)


def test_every_own_response_is_documented_with_its_status():
    faults = re.findall(r'^FAULT\(\w+,\s+"(\w+)",\s+(\d+)', read("src/http/faults.def"), re.M)
    rows = documented("retryd's own responses")
    assert {word: row[0].strip() for word, row in rows.items()} == dict(faults)


def settings_of(result):
    assert result.returncode == 0 and "warning" not in result.stderr, result.stderr
    settings = configparser.ConfigParser(inline_comment_prefixes=";", interpolation=None)
    settings.read_string(result.stdout)
    return settings


@pytest.fixture
def manifest(retryd, tmp_path):
    """A manifest's objects by kind, its pod, and the settings that its sidecar runs with."""
    def load(name):
        documents = yaml.safe_load_all(read(f"docker/kubernetes/{name}"))
        objects = {each["kind"]: each for each in documents}
        pod = objects["Deployment"]["spec"]["template"]["spec"]
        assert pod["volumes"][0]["configMap"]["name"] == objects["ConfigMap"]["metadata"]["name"]
        (tmp_path / "retryd.ini").write_text(objects["ConfigMap"]["data"]["retryd.ini"])
        settings = settings_of(retryd("check", "-c", tmp_path / "retryd.ini"))
        admin_port = pod["initContainers"][0]["livenessProbe"]["httpGet"]["port"]
        assert settings["admin"]["address"] == f":{admin_port}"
        return objects, pod, settings
    return load


def test_the_inbound_pod_routes_through_retryd_and_has_time_to_drain(manifest):
    objects, pod, settings = manifest("inbound.yml")
    [service] = pod["containers"]
    [port] = objects["Service"]["spec"]["ports"]
    assert settings["listen"]["address"] == f":{port['targetPort']}"
    assert settings["upstream"]["url"].endswith(f":{service['readinessProbe']['httpGet']['port']}")
    hook = pod["initContainers"][0]["lifecycle"]["preStop"]["exec"]["command"]
    assert hook == ["/usr/bin/retryd", "drain"]
    needed = (service["lifecycle"]["preStop"]["sleep"]["seconds"] +
              int(settings["listen"]["drain_timeout"].removesuffix("s")))
    assert pod["terminationGracePeriodSeconds"] > needed


def test_the_outbound_pod_listens_on_loopback(manifest):
    _, pod, settings = manifest("outbound.yml")
    assert settings["listen"]["address"].startswith("127.0.0.1:")
    assert pod["containers"][0]["env"][0]["value"] == f"http://{settings['listen']['address']}"


def test_the_compose_file_configures_the_image(retryd):
    env = yaml.safe_load(read("docker/compose.yml"))["services"]["retryd"]["environment"]
    settings = settings_of(retryd("check", "-c", SOURCE_ROOT / "docker/retryd.ini", env=env))
    assert (settings["listen"]["address"], settings["admin"]["address"]) == (":8080", ":9901")


def test_the_demo_service_is_flaky_and_retryd_hides_it(start_sidecar, cleanup, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    path = f"{folder}/socket"
    server = read("docker/flaky.conf").replace("listen 3000", f"listen unix:{path}")
    scratch = "".join(f"{kind}_temp_path {folder};"
                      for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "conf").write_text("daemon off; master_process off; pid pid; events {}\n"
                                 f"http {{ access_log off; {scratch}\n{server} }}")
    nginx = cleanup.enter_context(
        subprocess.Popen(["/usr/sbin/nginx", "-p", folder, "-c", "conf", "-e", "stderr"]))
    cleanup.callback(nginx.kill)
    wait_until(lambda: addresses.accepts(path), "nginx")
    sidecar = start_sidecar({"retry.max_attempts": 20, "breaker.failures": "off",
                             "backoff.base": "4ms", "backoff.max": "4ms"}, to=f"unix:{path}")
    responses = [sidecar.get() for _ in range(60)]
    assert {response.body for response in responses} == {b"hello\n"}
    assert max(response.attempts for response in responses) > 1


def test_the_images_root_is_small_and_complete(tmp_path):
    root = tmp_path / "root"
    subprocess.run([SOURCE_ROOT / "docker/make-root", BINARY, root], check=True)
    assert sum(path.lstat().st_size for path in root.rglob("*")) < 20_000_000
    if subprocess.run(["unshare", "--map-root-user", "true"]).returncode != 0:
        pytest.skip("this user may not make a namespace")
    subprocess.run(["unshare", "--map-root-user", f"--root={root}", "/usr/bin/retryd", "check",
                    "-c", "/etc/retryd/retryd.ini", "--upstream", "https://api.example.com"],
                   check=True)


def test_reload_and_drain_work_in_the_images_root_when_it_is_read_only(tmp_path, free_port, cleanup,
                                                                       upstream):
    root = tmp_path / "root"
    subprocess.run([SOURCE_ROOT / "docker/make-root", BINARY, root], check=True)
    (root / "proc").mkdir()
    container = ["unshare", "--map-root-user", "--mount", "sh", "-ec",
                 'mount --bind -o ro "$0" "$0"; mount --rbind /proc "$0/proc"; '
                 'exec unshare --root="$0" "$@"', root, "/usr/bin/retryd"]
    if subprocess.run([*container, "--version"]).returncode != 0:
        pytest.skip("this user may not mount in a namespace")
    address = ("127.0.0.1", free_port())
    env = {"RETRYD_CONFIG": "/etc/retryd/retryd.ini", "RETRYD_UPSTREAM_URL": upstream.url,
           "RETRYD_LISTEN_ADDRESS": addresses.spell(address)}
    sidecar = Sidecar(container, env, address, tmp_path)
    cleanup.callback(sidecar.stop)
    sidecar.wait_for_stderr("listening on")
    for command in "reload", "drain":
        subprocess.run([*container, command], env={"PATH": os.environ["PATH"], **env}, check=True,
                       timeout=PATIENCE)
    assert "reloaded" in sidecar.stderr and sidecar.get().field("Connection") == "close"
