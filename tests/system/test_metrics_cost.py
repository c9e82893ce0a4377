"""Instructions for each request, by callgrind. `pytest -s` prints them."""

import re

import pytest

from harness import KIB, SANITIZED, reply

FEW, MANY = 100, 600


@pytest.mark.skipif(SANITIZED, reason="valgrind cannot run a sanitized binary")
def test_counting_takes_under_three_percent_of_a_request(start_sidecar, upstream, tmp_path):
    def instructions(requests, options):
        sidecar = start_sidecar({"listen.workers": 1}, wrapper=[
            "valgrind", "--tool=callgrind", f"--callgrind-out-file={tmp_path}/out", *options])
        client = sidecar.connect()
        assert {client.get().status for _ in range(requests)} == {200}
        sidecar.stop()
        return int(re.search(r"Collected : (\d+)", sidecar.stderr)[1])

    def for_each_request(*options):
        """The difference of two runs leaves out starting and stopping."""
        many, few = (instructions(count, options) for count in (MANY, FEW))
        return (many - few) / (MANY - FEW)

    upstream.plays(reply(200, b"x" * KIB))
    total, counting = for_each_request(), for_each_request("--toggle-collect=metrics_count")
    print(f"{total:.0f} instructions, of which counting: {counting:.0f}")
    assert 0 < counting < 0.03 * (total - counting)
