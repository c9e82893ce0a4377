"""The simulator as a command: its outputs, and what it says of bad input."""

import csv
import io
import os
import pty
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from harness import BINARY, SOURCE_ROOT
from harness.planning import flags, output, report, simulate

AWKWARD = "=1+1, <script>alert(\"a\")</script> &amp; </pre></title> é"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), {}
        self.source = path.read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        if data.strip():
            self.texts.setdefault(self.tags[-1], []).append(data)

    def first_picture(self):
        return self.source[self.source.index("<svg"):self.source.index("</svg>\n") + 7]


@pytest.fixture
def page(tmp_path):
    def write(*args, settings=None):
        output("simulate", *args, "--html", tmp_path / "page.html", settings=settings)
        return Page(tmp_path / "page.html")
    return write


@pytest.fixture
def awkward(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "@<b>,x.ini"
    (tmp_path / name).write_text(f"[scenario]\ndescription = {AWKWARD}\nburst = 1\n", "utf-8")
    return name


@pytest.mark.parametrize("form", [(), ("--json",), ("--csv",)])
def test_the_same_seed_gives_the_same_output(form):
    first, again = (output("simulate", "herd", "--compare", "--seed", 7, *form) for _ in range(2))
    assert first == again


def test_another_seed_gives_other_figures():
    assert simulate("herd", None, "--seed", 7) != simulate("herd", None, "--seed", 8)


def test_a_run_is_the_same_alone_and_compared():
    assert simulate("blip", {"backoff.jitter": "equal"}) in report(
        "simulate", "blip", "--compare")["runs"]


def test_the_table_has_the_figures_the_stop_reasons_and_a_chart():
    text = output("simulate", "blip", settings={"retry.max_attempts": 1})
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert {"requests 3100", "failed 300", "stop: attempts 300", "load (attempts a request) 1.00",
            "peak attempts in 50 ms 10", "p99 latency 5ms"} <= set(lines)
    assert "10 ┤" + "█" * 62 in lines


def test_compare_says_which_jitter_did_best_and_on_what():
    best = report("simulate", "contention", "--compare", settings={"scenario.trials": 20})["best"]
    assert best["attempts"] == ["full", "equal"]
    assert "none" not in best["overall"] + best["duration_ms"]
    assert "failed" not in best
    assert "against 200 with none" in output("simulate", "herd", "--compare")


@pytest.mark.parametrize("scenario", ["tail", "restart"])
def test_compare_names_no_winner_where_jitter_plays_no_part(scenario):
    assert "No jitter does best" in output("simulate", scenario, "--compare")
    runs = report("simulate", scenario, "--compare")["runs"]
    assert all(run | {"jitter": "full"} == runs[0] for run in runs)


def test_csv_has_the_figures_of_json():
    rows = list(csv.DictReader(output("simulate", "outage", "--compare", "--csv").splitlines()))
    runs = report("simulate", "outage", "--compare")["runs"]
    assert len(rows) == len(runs) == 4
    for row, run in zip(rows, runs):
        assert row["jitter"] == run.pop("jitter")
        del run["timeline"]
        run.update({f"stop_{reason}": count for reason, count in run.pop("stops").items()})
        assert {key: float(row[key]) for key in run} == run


def test_the_timeline_of_a_long_run_adds_up():
    run = simulate("flaky", {"scenario.duration": "1h", "scenario.rate": 2})
    totals = {key: sum(value) for key, value in run["timeline"].items() if key != "bin_ms"}
    assert totals["first_attempts"] + totals["retries"] == run["attempts"]
    assert totals["untroubled"] + totals["saved"] + totals["failed"] == 7200
    assert len(run["timeline"]["retries"]) <= 1024


def test_the_page_stands_alone(page):
    written = page("herd", "--compare")
    assert written.tags.count("svg") == 3
    assert not written.attributes & {"src", "href"}
    assert written.texts["text"].count("jitter = decorrelated") == 3


def test_the_picture_in_the_docs_is_the_pages_first(page):
    picture = page("herd", "--compare").first_picture()
    assert ElementTree.fromstring(picture).tag == "{http://www.w3.org/2000/svg}svg"
    saved = (SOURCE_ROOT / "docs" / "herd.svg").read_text()
    assert picture == saved, "make it again with the command in docs/tuning.md"


def test_the_settings_on_the_page_play_the_same_again(page, tmp_path):
    settings = {"backoff.jitter": "equal", "scenario.faults":
                "Error at 1s for 1500 ms share 50% status 502 retry_after 1s, slow latency 9ms"}
    saved = tmp_path / "saved.ini"
    saved.write_text(page("restart", settings=settings).texts["pre"][0])
    assert simulate(saved) == simulate("restart", settings)
    assert "[listen]" not in saved.read_text()


def test_text_stays_text_in_the_page(page, awkward):
    written = page(awkward)
    assert written.texts["h1"] == [awkward]
    assert AWKWARD in written.texts["p"]
    assert "<script>" in written.texts["pre"][0]
    assert "script" not in written.tags


def test_text_stays_text_in_csv_and_json(awkward):
    [row] = csv.DictReader(io.StringIO(output("simulate", awkward, "--csv")))
    assert (row["scenario"], row["description"]) == ("'" + awkward, "'" + AWKWARD)
    assert report("simulate", awkward)["description"] == AWKWARD


def test_a_file_as_windows_saves_it_gives_the_same(tmp_path):
    path = tmp_path / "typed.ini"
    path.write_bytes(b"\xef\xbb\xbf[Scenario]\r\n  RATE = 200 ; a second\r\n  duration = 15500 ms"
                     b"\r\n  faults = \"ERROR\tfor 1.5 s  at 10s,\"\r\n")
    assert simulate(path) == simulate("blip")


def test_all_mistakes_are_reported_with_their_lines(retryd, tmp_path):
    path = tmp_path / "wrong.ini"
    path.write_text("[scenario]\nrtae = 5\nduration = 10\nfaults = explode at 1s\n"
                    "[retry]\nmax_attempts = 0\n")
    done = retryd("simulate", path)
    assert (done.returncode, done.stdout) == (2, "")
    for line, word in ((2, "rate"), (3, "unit"), (4, "explode"), (6, "max_attempts")):
        assert any(f"{path}:{line}: " in said and word in said for said in done.stderr.splitlines())


@pytest.mark.parametrize("line, complaint", [
    ("faults = error at 5", "unit"),
    ("faults = error at", "'at' needs a value"),
    ("faults = error at 1s refuse at 2s", "a comma before the next fault"),
    ("faults = error at 1s at 2s", "twice"),
    ("faults = error share 110%", "share 110%"),
    ("faults = stall status 500", "'stall' takes no 'status'"),
    ("faults = slow", "needs a latency"),
    ("faults = " + "error, " * 65, "the limit is 64"),
    ("queue = 5", "capacity"),
    ("path = pay", "starts with /"),
    ("rate = 0", "no request"),
], ids=lambda value: value[:30])
def test_a_mistake_is_named(retryd, tmp_path, line, complaint):
    path = tmp_path / "wrong.ini"
    path.write_text(f"[scenario]\n{line}\n" + ("" if "rate" in line else "rate = 1\n"))
    done = retryd("simulate", path)
    assert done.returncode == 2
    assert f"{path}:2: " in done.stderr and complaint in done.stderr


@pytest.mark.parametrize("args, complaint", [
    (("hred",), "herd, contention"),
    (("herd", "--json", "--csv"), "not both"),
    (("herd", "--seed", "-1"), "--seed"),
    (("herd", "--seed", "1x"), "--seed"),
    (("herd", "--seed", str(2 ** 64)), "--seed"),
    ((), "SCENARIO"),
])
def test_bad_usage(retryd, args, complaint):
    done = retryd("simulate", *args)
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr


def test_a_page_that_cannot_be_written_is_a_failure(retryd, tmp_path):
    done = retryd("simulate", "herd", "--html", tmp_path / "missing" / "page.html")
    assert done.returncode == 1
    assert "page.html: No such file" in done.stderr


@pytest.mark.parametrize("name, keys, limit", [
    ("flaky", {"rate": 1000000, "duration": "24h"}, "limit is 500000000"),
    ("flaky", {"sidecars": 100000, "trials": 100000}, "limit is 500000000"),
    ("contention", {"clients": 100000}, "limit is 500000000"),
    ("restart", {"sidecars": 100000, "duration": "24h", "faults": "refuse"}, "limit is 500000000"),
    ("restart", {"rate": 1000000}, "limit of 2000000 requests open"),
    ("overload", {"rate": 500000}, "limit of 2000000 requests open"),
    ("herd", {"clients": 10 ** 12}, "100000"),
])
def test_a_scenario_too_large_is_refused_with_the_limit(retryd, name, keys, limit):
    done = retryd("simulate", name, *flags({f"scenario.{key}": keys[key] for key in keys}))
    assert (done.returncode, done.stdout) == (2, "")
    assert limit in done.stderr


def test_a_long_run_shows_progress_on_a_terminal(cleanup):
    screen, terminal = pty.openpty()
    cleanup.callback(os.close, screen)
    long_run = flags({"scenario.rate": 100000, "scenario.duration": "1h"})
    with subprocess.Popen([BINARY, "simulate", "flaky", *long_run], stderr=terminal) as process:
        os.close(terminal)
        try:
            assert os.read(screen, 100).startswith(b"simulating: ")
        finally:
            process.kill()
