"""Samples, printed the way that other tools print them."""

import json
from collections import Counter


def cyclictest_histogram(threads, buckets=400, summed=False, sparse=False):
    """`threads` holds each thread's samples in microseconds. Version 2.80 is `sparse`."""
    summed = summed and len(threads) > 1

    def cells(values, width, total=sum):
        return [f"{value:0{width}}" for value in (*values, *([total(values)] if summed and total else []))]

    lines = ["# /dev/cpu_dma_latency set to 0us", "# Histogram"]
    for bucket in range(buckets):
        counts = [samples.count(bucket) for samples in threads]
        if any(counts) or not sparse:
            lines.append(f"{bucket:06} " + "\t".join(cells(counts, 6)))
    over = [sum(sample >= buckets for sample in samples) for samples in threads]
    trailer = {
        "Total": cells([len(samples) - count for samples, count in zip(threads, over, strict=True)], 9),
        "Min Latencies": cells([min(samples) for samples in threads], 5, None),
        "Avg Latencies": cells([sum(samples) // len(samples) for samples in threads], 5, None),
        "Max Latencies": cells([max(samples) for samples in threads], 5, max),
        "Histogram Overflows": cells(over, 5),
    }
    lines += [
        f"# {name}: {' '.join(words)}" for name, words in trailer.items() if name != "Total" or not sparse
    ]
    return "\n".join([*lines, "# Histogram Overflow at cycle number:", "# Thread 0:", "", ""])


def cyclictest_json(threads, buckets=400, minutes=1):
    each = {
        str(number): {
            "histogram": Counter(str(sample) for sample in samples if sample < buckets),
            "cycles": len(samples),
            "min": min(samples),
            "max": max(samples),
        }
        for number, samples in enumerate(threads)
    }
    times = {
        "start_time": "Mon, 31 Aug 2026 00:00:00 -0500",
        "end_time": f"Mon, 31 Aug 2026 00:{minutes:02}:00 -0500",
    }
    return json.dumps({"file_version": 1, **times, "resolution_in_ns": 0, "thread": each}, indent=2)


def cyclictest_verbose(threads):
    rows = (
        f"{n:8}:{cycle:8}:{us:8}\n" for n, samples in enumerate(threads) for cycle, us in enumerate(samples)
    )
    return "Max CPUs = 4\nThread 0 Interval: 1500\n" + "".join(rows)


def cyclictest_summary(threads, priority=80):
    return "".join(
        f"T:{n:2} ({800 + n:5}) P:{priority:2} I:1000 C:{len(samples):7} Min:{min(samples):7} "
        f"Act:{samples[-1]:5} Avg:{sum(samples) // len(samples):5} Max:{max(samples):8}\n"
        for n, samples in enumerate(threads)
    )


def rtla(threads, buckets=256, width=1, unit="microseconds (us)"):
    """A CPU for each thread, whose interrupts take half as long."""
    columns = [column for samples in threads for column in ([sample // 2 for sample in samples], samples)]

    def row(name, figure):
        return f"{name:<6}" + "".join(f"{figure(column):9} " for column in columns)

    used = sorted({sample // width for column in columns for sample in column if sample // width < buckets})
    lines = ["# RTLA timerlat histogram", f"# Time unit is {unit}", "# Duration:   0 00:10:01"]
    lines.append("Index" + "".join(f"   IRQ-{cpu:03}   Thr-{cpu:03}" for cpu in range(len(threads))))
    lines += [row(at * width, lambda column, at=at: sum(one // width == at for one in column)) for at in used]
    lines.append(row("over:", lambda column: sum(one // width >= buckets for one in column)))
    lines += [row("count:", len), row("min:", min), row("avg:", lambda column: sum(column) // len(column))]
    return "\n".join([*lines, row("max:", max), "ALL:        IRQ       Thr", "count:        1         1", ""])


def fio_log(threads, every_ms=1):
    samples = [sample for samples in threads for sample in samples]
    return "".join(f"{at * every_ms}, {us * 1000}, {at % 2}, 4096, 0\n" for at, us in enumerate(samples))


def fio_json(threads):
    def middle(ns):
        shift = max(0, ns.bit_length() - 7)
        return (ns >> shift << shift) + (1 << shift) // 2

    jobs = []
    for number, samples in enumerate(threads):
        bins = Counter(str(middle(us * 1000)) for us in samples)
        clat = {"min": min(samples) * 1000, "max": max(samples) * 1000, "bins": bins}
        idle = {"total_ios": 0, "clat_ns": {"min": 0, "max": 0}}
        jobs.append(
            {"jobname": f"job{number}", "read": {"total_ios": len(samples), "clat_ns": clat}, "write": idle}
        )
    return json.dumps({"fio version": "fio-3.33", "jobs": jobs}, indent=2)


def csv(threads):
    rows = (f"{n},{cycle},{us}\n" for n, samples in enumerate(threads) for cycle, us in enumerate(samples))
    return "thread,cycle,latency_us\n" + "".join(rows)


PRINTERS = (
    cyclictest_histogram,
    cyclictest_json,
    cyclictest_verbose,
    cyclictest_summary,
    rtla,
    fio_log,
    fio_json,
    csv,
)


def rtla_top(threads):
    """A CPU for each thread, whose interrupts take half as long."""

    def stage(samples):
        return "".join(f"{figure:10}" for figure in (samples[-1], min(samples), samples[0], max(samples)))

    lines = [
        f"{'Timer Latency':>50}",
        "  0 00:10:01   |          IRQ Timer Latency (us)        |         Thread Timer Latency (us)",
        "CPU COUNT      |      cur       min       avg       max |      cur       min       avg       max",
    ]
    for cpu, samples in enumerate(threads):
        lines.append(
            f"{cpu:3} #{len(samples):<9} |{stage([us // 2 for us in samples])[1:]} |{stage(samples)}"
        )
    return "\n".join([*lines, ""])


def cyclicdeadline(threads):
    return cyclictest_summary(threads).replace("P:80 ", "")


def jitterdebugger(threads):
    cpus = {
        str(cpu): {"histogram": Counter(map(str, one)), "count": len(one), "min": min(one), "max": max(one)}
        for cpu, one in enumerate(threads)
    }
    return json.dumps({"version": 3, "sysinfo": {"resolution_in_ns": 1000}, "cpu": cpus}, indent=2)


def oslat(threads, buckets=32):
    def row(name, figures, remark=""):
        return f"{name:>12}:\t {' '.join(map(str, figures))}{remark}"

    lines = [row("Core", range(len(threads))), row("Counter Freq", [54] * len(threads), " (MHz)")]
    for top in range(1, buckets + 1):
        counts = [sum(min(us, buckets) == top for us in samples) for samples in threads]
        lines.append(row(f"{top:03} (us)", counts, " (including overflows)" * (top == buckets)))
    lines += [row("Minimum", map(min, threads), " (us)"), row("Maximum", map(max, threads), " (us)")]
    return "\n".join([*lines, row("Duration", ["601.000"] * len(threads), " (sec)"), ""])


def xenomai(threads):
    """A second for each thread."""
    lines, seen = (
        ["== Sampling period: 1000 us", "RTH|----lat min|----lat avg|----lat max|-overrun|---msw|"],
        [],
    )
    for samples in threads:
        seen += samples
        figures = "".join(f"{us:11.3f}|" for us in (min(samples), samples[0], max(samples)))
        lines.append(f"RTD|{figures}       0|     0|{min(seen):11.3f}|{max(seen):11.3f}")
    figures = "".join(f"{us:11.3f}|" for us in (min(seen), seen[0], max(seen)))
    return "\n".join([*lines, f"RTS|{figures}       0|     0|    00:10:01/00:10:01", ""])


def rt_app(threads, period=200_000):
    lines = ["#idx perf run period start end rel_st slack c_duration c_period wu_lat"]
    for cycle, us in enumerate(sample for samples in threads for sample in samples):
        start = 10**9 + cycle * period
        row = (0, 9, us, period, start, start + period, cycle * period, period - us, 100, period, 1)
        lines.append(" ".join(f"{figure:10}" for figure in row))
    return "\n".join([*lines, ""])


LESSER_KNOWN = (rtla_top, cyclicdeadline, jitterdebugger, oslat, xenomai, rt_app)
