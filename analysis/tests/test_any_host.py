"""A host that has nothing of wcrt, behind stand-ins for ssh and sudo."""

import subprocess

import pytest
from fake_board import HERE
from fake_board import study as study

PASSWORD = r"a b\c $HOME"
PLAIN = """
repeats = 1
[[workloads]]
script = "netio"
probes = "none"
options = { period = "1ms", cycles = CYCLES, policy = "other", governor = "keep", load-seed = 31337 }
"""
TOOLS = {
    "id": '[ "$1" != -u ] || [ -n "${IS_ROOT:-}" ] || exec echo 1000; exec /usr/bin/id "$@"',
    "sudo": """echo "$*" >>"$BOARD/sudo.log"
        case " $* " in *" -n "*) exit 1 ;; esac
        IFS= read -r password
        [ "$password" = "$(cat "$BOARD/../password")" ] || { echo "1 incorrect password" >&2; exit 1; }
        shift 4; IS_ROOT=yes exec "$@" """,
}


@pytest.fixture
def host(study):
    (study.board / "probes").unlink()
    (study.folder / "password").write_text(PASSWORD)
    for name, text in TOOLS.items():
        (study.board / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (study.board / "bin" / name).chmod(0o755)
    (study.board / "home").mkdir()
    (study.folder / "ssh").write_text(
        (study.folder / "ssh").read_text().replace("\nPATH=", '\nHOME="$BOARD/home" CFLAGS=-O0 PATH=')
    )
    study.environment = {name: value for name, value in study.environment.items() if name != "WCRT_BIN"}
    study.environment["WCRT_TEST_ROOT"] = str(study.board)
    yield study
    (study.board / "probes").symlink_to(HERE.parents[1] / "probes")


def wcrt(host, *words, typed=PASSWORD + "\n"):
    done = subprocess.run(
        ["wcrt", *words, "--target", "pi"],
        cwd=host.folder,
        env=host.environment,
        input=typed,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    return done.stdout, done.returncode


def study_of(host, text, **rest):
    (host.folder / "study.toml").write_text(text.replace("CYCLES", "50"))
    return wcrt(host, "study", "study.toml", "-o", host.out, **rest)


def test_it_installs_measures_and_leaves_again(host):
    said, status = study_of(host, PLAIN)
    assert status == 0, said
    assert said.count("password for sudo") == 1 and "stays on the kernel that it runs" in said
    assert host.runs()[0].jobs.distribution.samples == 50
    logs = (host.board / "commands").read_text() + (host.board / "sudo.log").read_text() + said
    assert "a b" not in logs and "31337" not in (host.board / "sudo.log").read_text()
    assert "Building" not in study_of(host, PLAIN)[0]
    assert "wcrt is in" in wcrt(host, "doctor")[0]

    said, status = wcrt(host, "uninstall")
    assert status == 2 and "--yes" in said and (host.board / "home/.wcrt").exists()
    assert wcrt(host, "uninstall", "--yes")[1] == 0
    assert [path.name for path in (host.board / "home").iterdir()] == ["wcrt-runs"]


@pytest.mark.parametrize(("typed", "said"), [("wrong\n", "incorrect password"), ("", "asks for a password")])
def test_without_the_password_nothing_is_installed(host, typed, said):
    output, status = study_of(host, PLAIN, typed=typed)
    assert status == 2 and said in output and "Traceback" not in output
    assert (host.board / "sudo.log").read_text().count("-S") <= 1
    assert not any((host.board / "home").iterdir())


def test_probes_that_the_host_lacks_are_refused_first(host):
    said, status = study_of(host, PLAIN.replace('"none"', '"functions"'))
    assert status == 2 and "CONFIG_UPROBE_EVENTS" in said
    assert not (host.board / "sudo.log").exists() and not any((host.board / "home").iterdir())
    said, status = wcrt(host, "doctor")
    assert status == 0 and "function probes (it needs CONFIG_UPROBE_EVENTS" in said


def test_another_kernel_is_refused_where_it_cannot_be_tried(host):
    said, status = study_of(host, 'kernels = ["rt"]\n' + PLAIN)
    assert status == 2 and "not Raspberry Pi OS" in said
