"""Files full of numbers that the reader of last resort must not take for samples."""

import re

from wcrt.readers.formats.document import Document

_A_LIST = "a CSV file with one row for each"
_STRANGERS = {
    r" \d+(/\d+)? +(\[\d+\] +)?\d+\.\d{6,9}: |^# tracer: ": (
        "is perf script or ftrace text, which holds no latencies: record a run with a script from probes/"
    ),
    r"^# RTLA osnoise|Operating System Noise": (
        "is rtla osnoise output, which holds no latencies: save that of `rtla timerlat hist`"
    ),
    r"^Run status group|^\d;fio-\d|\(groupid=\d": "is fio's text output: run fio with --output-format=json+",
    r"icmp_seq=\d|^PING |bytes from .*: seq=\d|^Reply from .*TTL=": (
        f"is ping's output: save {_A_LIST} packet sent, under the title rtt_ms, with NA for a lost one"
    ),
    r"^hwlatdetect:|^ts: [\d.]+, inner:": (
        "is hwlatdetect's report, which lists only gaps over a threshold: save oslat's output instead"
    ),
    r"^stress-ng: ": "is stress-ng's report: keep it as the load, and save `cyclictest -q -h 1000` beside it",
    r"#\d+ -> #\d+, Min": (
        "is from pmqtest, ptsematest, sigwaittest or svsematest: save `cyclictest -q -h 1000` instead"
    ),
    r"^T: ?\d+ +\( *\d+\) +P: ?\d+ +C:": "is signaltest's output: save `cyclictest -q -h 1000` instead",
    r'"freq":.*\n?.*"min":': "is oslat's JSON, which does not mark overflows: save oslat's text instead",
    r"\| +Runtime ms +\| +Switches": "is `perf sched latency` output: measure the task with probes/attach.sh",
    r"secs +: +count +distribution|^\[\d+\w?, \d+\w?\) +\d+ \|": (
        f"is a bcc or bpftrace histogram, which has no maximum: save {_A_LIST} event"
    ),
    r"ioping statistics|: request=\d+ time=": "is ioping's output: save `fio --output-format=json+` instead",
    r"^sockperf: ": f"is sockperf's report: save {_A_LIST} message (--full-log)",
    r"^\[ *ID\] Interval": "is iperf's report, which holds no latencies: measure with probes/netio.sh",
    r"Latency percentiles \(usec\)|Latencies percentiles": "is schbench's report: save cyclictest's instead",
    r"Thread Stats +Avg|This is ApacheBench": f"is the report of wrk or ab: save {_A_LIST} request",
    r"^\S.*\) += \S.* <\d+\.\d{6}>$|^% time +seconds": f"is strace's output: save {_A_LIST} cycle",
    r'^[ \t]*\{\s*"|\A\s*(\{\}|\[\s*[\[{"\]])': (
        "is JSON, but not cyclictest's, jitterdebugger's or fio's: use CSV"
    ),
    r"\A\s*<[!?a-zA-Z]": "is HTML or XML, which holds no latencies: save the raw file",
}
_EXAMINED = 16 * 1024


def refuse_strangers(document: Document) -> None:
    for pattern, reason in _STRANGERS.items():
        if re.search(pattern, document.head[:_EXAMINED], re.MULTILINE):
            raise document.error(reason)
