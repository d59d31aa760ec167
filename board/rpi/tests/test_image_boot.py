"""The real image in QEMU. These check function: times in this machine mean nothing."""

import json
import random
import re
import shlex
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest
from virtual_pi import CARD_BYTES, SECTOR_BYTES, VirtualPi, partition, wait_until

from wcrt.readers import read_tasks

ROOT = Path(__file__).parents[3]
MODELS = {
    "full": "PREEMPT_DYNAMIC",
    "none": "PREEMPT_DYNAMIC",
    "voluntary": "PREEMPT_DYNAMIC",
    "lazy": "PREEMPT_DYNAMIC",
    "rt": "PREEMPT_RT",
}
CHECKSUMS = "find /data/runs -type f | sort | xargs sha256sum"
POWER_CUTS = 8
QUICK = "--cycles 5 --period 5ms --probes none"
BRIEFLY = {
    "alloc": "--runs 2",
    "watch": "-- ./netio --cycles 20 --period 5ms --file /tmp/file --out /tmp/watched",
    "attach": "--function netio_task -- ./netio --cycles 5 --period 5ms --file /tmp/file --out /tmp/attached",
    "cyclictest": "--cycles 20 --period 5ms",
    "echobench": "--duration 20ms",
    "iobench": "--engine libaio --pattern randread --size 1M --duration 20ms",
    "netio": "--cycles 5 --period 5ms --probes none --load disk --load-duty 10",
    "pi": "--runs 3",
    "tiffgen": "--side 64 --runs 3",
}
STUDY = """\
repeats = 1

[[workloads]]
script = "netio"
probes = "none"
options = { period = "5ms", cycles = 20 }
"""


@pytest.fixture(scope="module")
def pi(image, tmp_path_factory):
    pi = VirtualPi(image, tmp_path_factory.mktemp("pi"))
    pi.copy_key_as_windows_would()
    pi.power_on()
    try:
        pi.wait_for_boot()
        yield pi
    finally:
        pi.pull_the_plug()


def switch(pi, arguments):
    pi.run(f"wcrt-kernel next {arguments}")
    pi.reboot()


def models_of(pi):
    return ["full", "lazy", "rt"] if pi.is_pi5 else ["none", "voluntary", "full", "rt"]


def probe(pi, command):
    """Runs a probe script and returns its run folder."""
    return re.findall(r"/data/runs/\S+", pi.run(command))[-1]


def power_cycle(pi):
    pi.pull_the_plug()
    pi.power_on()
    pi.wait_for_boot()
    assert pi.run("cat /run/problems") == ""


def test_first_boot(pi):
    assert pi.run("cat /run/problems") == ""
    assert pi.run("wcrt-kernel current") == "full"
    blocks, block_bytes = map(int, pi.run("stat -f -c '%b %S' /data").split())
    assert blocks * block_bytes > 0.9 * (CARD_BYTES - partition(pi.card, 3)[0])


def test_mounts(pi):
    mounts = {line.split()[1]: line.split()[2:4] for line in pi.run("cat /proc/mounts").splitlines()}
    assert [mounts[path][1][:2] for path in ("/", "/boot", "/data")] == ["ro", "ro", "rw"]
    assert {mounts[path][0] for path in ("/run", "/dev/shm", "/tmp")} == {"tmpfs"}
    assert pi.run("ls /proc/fs/jbd2").startswith("mmcblk"), "/data needs a journal"


def test_only_the_users_key_gets_in(pi):
    assert pi.run("cat /run/ssh/authorized_keys") == (pi.folder / "key.pub").read_text().strip()
    assert (
        pi.run("find / -xdev -name '*authorized_keys*' -o -name '*host*_key*'; ls -A /root | grep ssh; :")
        == ""
    )
    refused = pi.ssh(
        "true",
        "-oControlPath=none",
        "-oPubkeyAuthentication=no",
        "-oPreferredAuthentications=password,keyboard-interactive",
    )
    assert refused.returncode == 255 and "Permission denied (publickey)" in refused.stderr


@pytest.mark.parametrize("protocol", [[], ["-O"]], ids=["sftp", "legacy"])
def test_scp_both_ways(pi, tmp_path, protocol):
    scp = ["scp", "-F", pi.ssh_config, *protocol]
    subprocess.run([*scp, __file__, "pi:"], check=True)
    subprocess.run([*scp, f"pi:{Path(__file__).name}", tmp_path / "back"], check=True)
    assert (tmp_path / "back").read_bytes() == Path(__file__).read_bytes()


def test_every_program_finds_its_libraries(pi):
    script = (
        "for f in /opt/wcrt/bin/* /usr/bin/perf /usr/bin/rtla; do /lib/ld-linux-aarch64.so.1 --list $f; done"
    )
    assert "libstdc++" in pi.run(f"set -e; {script}")


@pytest.fixture(scope="class", params=MODELS)
def model(pi, request):
    if request.param not in models_of(pi):
        pytest.skip("this image's Linux has no such model")
    host_key = pi.run("cat /data/ssh/host_key.pub")
    switch(pi, request.param)
    assert pi.run("cat /data/ssh/host_key.pub") == host_key
    return request.param


@pytest.mark.usefixtures("model")
class TestEachModel:
    def test_it_is_what_booted(self, pi, model):
        assert pi.run("wcrt-kernel current") == model
        assert MODELS[model] in pi.run("uname -v").split()
        assert model == "rt" or f"({model})" in pi.run("cat /sys/kernel/debug/sched/preempt")

    def test_no_program_but_the_guard_runs_at_real_time_priority(self, pi):
        programs = "for t in /proc/[0-9]*/task/*; do [ -e $t/exe ] && cat $t/stat; done; :"
        threads = [line.split("(", 1)[1].rsplit(")", 1) for line in pi.run(programs).splitlines()]
        assert {name for name, rest in threads if rest.split()[38] != "0"} == {"wcrt-guard", "wcrt-canary"}

    def test_perf_lists_the_source(self, pi):
        listing = pi.run("perf probe -x netio -L netio_task")
        assert "<netio_task@/opt/wcrt/src/" in listing
        assert len(re.findall(r"^ +\d+ ", listing, re.M)) > 3

    @pytest.mark.parametrize("engine", ["sync", "uring"])
    def test_netio_reaches_the_card(self, pi, engine):
        # io_uring reaches the card after the cycle, outside the window that is kept by default.
        keep = "--probes events --trace all" if engine == "uring" else ""
        run = probe(pi, f"probes/netio.sh --cycles 5 --period 20ms --io {engine} --durable {keep}")
        assert json.loads(pi.run(f"cat {run}/end.json"))
        assert pi.run(f"zcat {run}/trace/*.gz | grep -m 1 mmc:mmc_request_start")

    def test_watch_finds_the_jobs_of_a_program_that_is_not_ours(self, pi, tmp_path):
        loop = "cyclictest --quiet --priority 80 --interval 20000 --loops 30"
        run = probe(pi, f"probes/watch.sh -- {loop}")
        subprocess.run(["scp", "-qr", "-F", pi.ssh_config, f"pi:{run}", tmp_path / "run"], check=True)
        periods_ns = {
            task: task.jobs.rows()["start_ns"].sort().diff().median() for task in read_tasks(tmp_path / "run")
        }
        (task,) = [task for task, ns in periods_ns.items() if ns == pytest.approx(20e6, rel=0.01)]
        assert 25 <= task.jobs.totals.rows <= 31

    def test_a_controller_finds_gpio_i2c_and_can(self, pi):
        assert {"gpiochip", "i2c", "spi"} <= set(pi.run("cat /proc/devices").split())
        assert pi.is_pi5 or pi.run("ls /dev/gpiochip0 /dev/i2c-1")
        pi.run("ip link add vcan0 type vcan && ip link set vcan0 up && ip link delete vcan0")
        assert "bitrate" in pi.ssh("ip link add type can help").stderr

    def test_cyclictest(self, pi):
        assert re.search(
            r"P:80 .* C: +100 ", pi.run("cyclictest --quiet --mlockall --priority 80 --loops 100")
        )


def test_rtla(pi):
    assert "Timer Latency" in pi.run("rtla timerlat top --quiet --cpus 1 --period 20000 --duration 1s")


def test_a_usb_ssd_takes_several_commands_at_once(pi):
    if not pi.is_pi5:
        pytest.skip("a Pi 3's USB controller cannot do UAS")
    assert int(pi.run("cat /sys/block/sda/device/queue_depth")) > 1


def test_a_line_of_config_txt_switches_spi_on(pi):
    if pi.is_pi5:
        pytest.skip("QEMU has no RP1")
    assert pi.run("find /dev -name 'spidev*'") == ""
    pi.reboot(
        "mount -o remount,rw /boot && sed -i 's/^#dtoverlay=spi/dtoverlay=spi/' /boot/config.txt; reboot"
    )
    assert pi.run("ls /dev/spidev*").split() == ["/dev/spidev0.0", "/dev/spidev0.1"]


@pytest.mark.timeout(1800)  # Three boots, and a minute of guest time.
def test_a_kernel_without_ethernet_falls_back_and_says_so(pi):
    pi.run("wcrt-kernel add mine /boot")
    switch(pi, "mine usbcore.nousb")
    assert pi.run("wcrt-kernel current") == "full"
    assert "no Ethernet interface: wcrt.kernel=mine usbcore.nousb" in pi.run("cat /run/problems")
    pi.reboot("wcrt-kernel remove mine && reboot")
    assert pi.run("cat /run/problems") == ""


def test_a_switch_leaves_the_allocation_tables_alone(pi):
    def sectors():
        start, size = partition(pi.card, 1)
        with pi.card.open("rb") as card:
            card.seek(start)
            return [card.read(SECTOR_BYTES) for _ in range(size // SECTOR_BYTES)]

    before = sectors()
    pi.run("wcrt-kernel next full --isolate 3")
    changed = [number for number, (old, new) in enumerate(zip(before, sectors(), strict=True)) if old != new]
    reserved, tables, table_size = struct.unpack_from("<HB5xH", before[0], 14)
    # The command line, next.txt, and the folder entries that hold their times.
    assert 2 <= len(changed) <= 4
    assert min(changed) >= reserved + tables * table_size


def test_isolating_a_cpu(pi):
    switch(pi, "rt --isolate 3 wcrt.test=1")
    assert pi.run("cd /sys/devices/system/cpu && cat isolated nohz_full").split() == ["3", "3"]
    assert pi.run("cat /proc/irq/default_smp_affinity") == "7"
    assert "wcrt.test=1" in pi.run("cat /proc/cmdline").split()


def test_power_fails_during_a_run(pi):
    probe(pi, f"probes/netio.sh {QUICK}")
    earlier = pi.run(CHECKSUMS).splitlines()
    command = pi.ssh_command(
        "probes/netio.sh --probes none --duration 1h --period 20ms --durable --file /data/scratch/cut"
    )
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as client:
        wait_until(lambda: pi.ssh("test -s /data/scratch/cut").returncode == 0, "the run's first write")
        power_cycle(pi)
        client.kill()
    assert set(earlier) <= set(pi.run(CHECKSUMS).splitlines())


def test_power_fails_at_seeded_moments(pi, tmp_path):
    """Another program's syncs put half-made files on the card, as the journal's own commits can."""
    if pi.run("wcrt-kernel current") != "full":
        switch(pi, "full")  # PREEMPT_RT's USB thread would fill the trace, and take minutes to print
    command = "probes/netio.sh --probes events --cycles 30 --period 5ms"
    began = time.monotonic()
    probe(pi, command)
    seconds, chance = time.monotonic() - began, random.Random(1)
    earlier = pi.run(CHECKSUMS).splitlines()
    commits = "while sleep 0.05; do echo >/data/scratch/commit; sync /data/scratch/commit; done"
    for number in range(POWER_CUTS):
        words = pi.ssh_command(f"{commits} & {command}")
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as client:
            time.sleep(1.2 * seconds * (number + chance.random()) / POWER_CUTS)
            power_cycle(pi)
            client.kill()
    probe(pi, command)

    assert set(earlier) <= set(pi.run(CHECKSUMS).splitlines())
    junk = "-name .spool -o -name .reserve -o -name '*.tmp' -o -name 'wcrt-scratch.*'"
    assert pi.run(f"find /data/runs /data/scratch {junk}") == ""
    subprocess.run(["scp", "-qr", "-F", pi.ssh_config, "pi:/data/runs", tmp_path], check=True)
    for folder in (tmp_path / "runs").iterdir():
        for run in read_tasks(folder) if list(folder.iterdir()) else ():
            assert run.cut_short or run.jobs.distribution.samples == run.jobs.totals.rows
            for window in run.trace:
                window.read_events()


def test_power_fails_as_a_run_ends(pi):
    run = probe(pi, f"probes/netio.sh {QUICK}")
    power_cycle(pi)
    assert json.loads(pi.run(f"cat {run}/end.json"))
    pi.run(f"find {run} -name '*.gz' | xargs gzip -t")


def test_power_fails_during_a_switch(pi):
    earlier = pi.run(CHECKSUMS)
    # Stop the switch between its two writes, with /boot writable: the worst moment.
    halt = 'dd() { case $1 in *next.txt) echo midway; sleep 600 ;; esac; busybox dd "$@"; }'
    pi.run("wcrt-kernel next full old=1")
    command = pi.ssh_command(f"{halt}; set -- next rt new=1; . /usr/bin/wcrt-kernel")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
        assert client.stdout.readline() == "midway\n"
        power_cycle(pi)
        client.kill()
    assert pi.run("wcrt-kernel current") == "full"
    assert pi.run("cat /proc/cmdline").endswith("old=1")
    assert pi.run(CHECKSUMS) == earlier


def test_a_day_at_1_khz_fits_in_this_boards_memory(pi):
    day = "probes/netio.sh --period 1ms --duration 24h --probes events --file /dev/null"
    assert int(pi.run("grep MemTotal /proc/meminfo").split()[1]) < 1 << 20
    refused = pi.ssh(day)
    assert refused.returncode == 2 and "--spool summary" in refused.stderr
    run = probe(pi, f"{day} --spool summary --detach")
    wait_until(lambda: pi.ssh(f"test -s {run}/.spool/cycles/histogram.csv").returncode == 0, "a summary")
    pi.run("probes/netio.sh --stop")
    assert json.loads(pi.run(f"cat {run}/run.json"))["options"]["cycles"] == 86_400_000
    assert json.loads(pi.run(f"cat {run}/end.json"))["tables"]["cycles"]["rows"] > 0


def test_a_runaway_does_not_lock_the_user_out(pi):
    switch(pi, "rt")
    poll = 'while read -r stat </proc/$$/stat; set -- $stat; [ "${40}" != 0 ]; do :; done'
    pi.run(f"taskset -c 0 chrt -f 99 sh -c {shlex.quote(poll)}")
    assert "wcrt-guard: sh" in pi.run("dmesg")


def test_the_watchdog_can_reset_the_board(pi):
    if pi.is_pi5:
        pytest.skip("QEMU's generic machine has no watchdog")
    # QEMU resets as soon as it is armed, which shows the driver to be wired to the hardware.
    pi.reboot("sync; watchdog -F /dev/watchdog")


def test_the_first_owners_self_test(pi):
    command = [ROOT / "board/rpi/selftest.sh", "pi", "-F", pi.ssh_config]
    result = subprocess.run(command, capture_output=True, text=True)
    summary = f"{7 + len(models_of(pi))} passed, 0 failed, 5 skipped\n"
    assert result.stdout.endswith(summary), result.stdout + result.stderr


@pytest.mark.parametrize("script", sorted(path.stem for path in ROOT.glob("probes/*.sh")))
def test_every_probe_script(pi, script):
    run = probe(pi, f"probes/{script}.sh {BRIEFLY[script]}")
    assert json.loads(pi.run(f"cat {run}/probe.json"))["outcome"] == "done"


def test_a_study_goes_through_the_kernels(pi, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    command = [sys.executable, "-c", "from wcrt.cli import main; main()", "study", "study.toml", "-o", "out"]
    command += ["--target", "root@pi", "--ssh-config", pi.ssh_config]
    subprocess.run(command, cwd=tmp_path, check=True)
    booted = [path.read_text() for path in (tmp_path / "out/runs").glob("*/system/before/cmdline")]
    assert sorted(re.findall(r"wcrt\.kernel=(\w+)", " ".join(booted))) == sorted(models_of(pi))
    assert "emulated" in (tmp_path / "out/report.html").read_text().lower()
