"""The manual and the example file agree with the product."""

import re
import subprocess
import textwrap

import pytest

from harness import SOURCE_ROOT
from harness.checking import check, check_file, values_of

ROW = re.compile(r'^SETTING\((\w+), (\w+), (\w+), "(.*?)", (.*), (\w+),\s+"(.*)"\)$', re.MULTILINE)
KINDS = {"ADDRESS": "address", "ENDPOINTS": "URLs", "STRING": "file", "HOST": "host name",
         "GRPC_CODES": "gRPC codes", "REJECTIONS": "gRPC codes, `refused_stream`",
         "METHODS": "methods", "SWITCH": "`on`, `off`", "HEDGE": "`p1` to `p99.99`"}
MARKS = {"WHOLE_PROCESS": "", "PER_ROUTE": "route", "NEEDS_RESTART": "restart",
         "PER_UPSTREAM": "upstream"}


def accepted(kind, rule):
    arguments = re.findall(r'"(.*?)"', rule)
    parts = [KINDS[kind]] if kind in KINDS else []
    if rule.startswith("RANGE"):
        parts.append(f"{arguments[-2]} to {arguments[-1]}")
        del arguments[-2:]
    return ", ".join(parts + [f"`{word}`" for words in arguments for word in words.split(", ")])


def reference_rows():
    rows = ROW.findall((SOURCE_ROOT / "src/config/settings.def").read_text())
    return [f"| `{section}.{key}` | {f'`{default}`' if default else ''} | {accepted(kind, rule)} "
            f"| {MARKS[flag]} | {help_line} |"
            for section, key, kind, default, rule, flag, help_line in rows]


def test_the_reference_table_is_that_of_the_source():
    page = (SOURCE_ROOT / "docs/settings.md").read_text()
    documented = re.findall(r"^\| `\w+\.\w+` \|.*", page, re.MULTILINE)
    assert len(documented) == len(values_of(check()))
    assert documented == reference_rows(), "the table should be:\n" + "\n".join(reference_rows())


def test_the_example_file_shows_every_setting_at_its_default():
    example = SOURCE_ROOT / "etc/retryd.ini"
    checked = check(args=("-c", example))
    assert values_of(checked) == values_of(check())
    assert [name for name, origin in checked.origins.items() if origin == "default"] == [
        "backoff.min"]


def test_the_example_file_loads_with_its_commented_settings_in_force(tmp_path):
    example = (SOURCE_ROOT / "etc/retryd.ini").read_text()
    opened = re.sub(r"^# (?=\[|[\w.]+ = )", "", example, flags=re.MULTILINE)
    assert values_of(check_file(tmp_path, opened))["route payments.path"] == "/pay"


def examples():
    for page in [*SOURCE_ROOT.glob("README.md"), *sorted(SOURCE_ROOT.glob("docs/*.md"))]:
        blocks = re.findall(r"^ *```ini\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)
        for number, block in enumerate(blocks, 1):
            yield pytest.param(textwrap.dedent(block), id=f"{page.name}-{number}")


def with_real_certificates(example, folder):
    """The files that an example names do not exist here."""
    if "_file" not in example:
        return example
    pem = folder / "both.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
                    "-keyout", pem, "-out", pem], check=True, capture_output=True)
    return re.sub(r"^(\w+_file *= *)[^\s;#]+", rf"\g<1>{pem}", example, flags=re.MULTILINE)


@pytest.mark.parametrize("example", examples())
def test_every_example_in_the_manual_loads(retryd, tmp_path, example):
    file = tmp_path / "example.ini"
    file.write_text(with_real_certificates(example, tmp_path))
    if "[scenario]" in example:
        # Loading is what is tested here; playing a whole fleet takes long under a sanitizer.
        result = retryd("simulate", file, "--set", "scenario.rate=100")
    else:
        has_url = re.search(r"^url *=", example, re.MULTILINE)
        result = retryd("check", "-c", file, *([] if has_url else ["--upstream", "https://a.test"]))
    assert (result.returncode, result.stderr) == (0, "")
