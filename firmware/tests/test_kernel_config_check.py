"""The check that fails a build when Kconfig drops an option."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

KERNEL = Path(__file__).parents[1] / "kernel"
FINAL = 'CONFIG_A=y\n# CONFIG_B is not set\nCONFIG_HZ=250\nCONFIG_LINE="a=b c"\nCONFIG_M=m\n'


def check(tmp_path, fragment):
    (tmp_path / ".config").write_text(FINAL)
    (tmp_path / "first.config").write_text("CONFIG_A=y\n")
    (tmp_path / "second.config").write_text(fragment)
    command = [KERNEL / "check-config.sh", ".config", "first.config", "second.config"]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)


def test_a_config_that_has_everything_passes(tmp_path):
    result = check(tmp_path, FINAL + "# A comment\n# CONFIG_HIDDEN is not set\nCONFIG_B=n\n")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("CONFIG_B=y", "CONFIG_B=y, got n"),
        ("CONFIG_MISSPELT=y", "CONFIG_MISSPELT=y, got n"),
        ("CONFIG_M=y", "CONFIG_M=y, got m"),
        ("CONFIG_HZ=1000", "CONFIG_HZ=1000, got 250"),
        ('CONFIG_LINE="a=b"', 'CONFIG_LINE="a=b", got "a=b c"'),
        ("# CONFIG_A is not set", "CONFIG_A=n, got y"),
    ],
)
def test_a_dropped_option_fails_and_is_named(tmp_path, line, complaint):
    result = check(tmp_path, f"# A comment\n{line}\n")
    assert result.returncode == 1
    assert f"second.config:2: asked for {complaint}" in result.stderr


def options(path):
    return re.findall(r"^(?:# )?(CONFIG_\w+)(?:=| is not set)", path.read_text(), re.M)


def test_only_two_fragments_speak_of_preemption_and_of_nothing_else():
    for fragment in KERNEL.glob("*.config"):
        about_preemption = {option.startswith("CONFIG_PREEMPT") for option in options(fragment)}
        assert about_preemption == {fragment.stem in ("dynamic", "rt")}, fragment.name


def test_each_option_is_set_in_one_place():
    fragments = [*KERNEL.glob("*.config"), *KERNEL.parents[1].glob("board/*/linux.config")]
    counts = Counter(option for path in fragments if path.stem != "rt" for option in options(path))
    assert [option for option, count in counts.items() if count > 1] == []
