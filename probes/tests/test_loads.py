"""Loads in combination, and the user's own."""

import subprocess

import pytest

from wcrt.readers import read

SHORT = ["--period=1ms", "--cycles=1000", "--probes=none", "--policy=other", "--governor=keep", "--out=run"]
LOOK = """
for pid in $(cat /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/task/*/children); do
    grep -e ^Name -e ^Cpus_allowed_list /proc/$pid/status
done >new
mv new seen
sleep 99
"""


def test_parts_combine_with_their_copies_and_cpus(run_probe, tmp_path):
    seen = tmp_path / "seen"
    (tmp_path / "look.sh").write_text(LOOK)
    look = "look=exec sh look.sh"
    load = "cache:1+bandwidth:1+fork+timer:2@0+look"
    assert run_probe("netio", *SHORT, f"--load={load}", f"--load-command={look}").returncode == 0
    workers = seen.read_text().split()[1::2]
    assert workers[::2] == [
        "load-cache",
        "load-bandwidth",
        "load-fork",
        "load-timer",
        "load-timer",
        "load-look",
    ]
    assert workers[7] == workers[9] == "0"
    run = read(tmp_path / "run")
    assert (
        run.probe.load.survived
        and run.conditions["load"] == load
        and "look.sh" in run.conditions["load look"]
    )


def test_nothing_of_a_command_outlives_the_run(run_probe, tmp_path):
    command = f"mine=setsid flock {tmp_path}/daemon sleep 99 & flock {tmp_path}/child sleep 99"
    assert (
        run_probe("netio", *SHORT, "--load=mine", f"--load-command={command}", "--load-duty=50").returncode
        == 0
    )
    for lock in ("daemon", "child"):
        assert subprocess.run(["flock", "--nonblock", tmp_path / lock, "true"]).returncode == 0


def test_a_command_that_fails_makes_the_run_invalid(run_probe, tmp_path):
    done = run_probe("netio", *SHORT, "--load=mine", "--load-command=mine=exit 3")
    assert "failed with status 3" in done.stdout
    assert read(tmp_path / "run").probe.load.survived is False


@pytest.mark.parametrize(
    ("flag", "said"),
    [
        ("--load=cpu+", "cannot have ''"),
        ("--load=cpu:0", "1 to 64"),
        ("--load=cpu@x", "list of CPUs"),
        ("--load=stress-ng.a;b", "names no stressor"),
        ("--sysctl=../../etc/passwd=x", "--sysctl cannot be"),
    ],
)
def test_a_bad_load_or_setting_is_refused(run_probe, tmp_path, flag, said):
    done = run_probe("netio", *SHORT, flag)
    assert done.returncode == 2 and said in done.stderr and not (tmp_path / "run").exists()
