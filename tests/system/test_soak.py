"""A short run of the chaos soak in tests/soak."""

import os
import subprocess

from harness import BINARY, PATIENCE, SOURCE_ROOT


def test_a_short_soak_keeps_every_promise():
    command = [SOURCE_ROOT / "tests/soak/run", "--requests=5000", "--clients=16"]
    result = subprocess.run(command, env={**os.environ, "RETRYD": str(BINARY)},
                            capture_output=True, text=True, timeout=15 * PATIENCE)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "5,000 in" in result.stdout
