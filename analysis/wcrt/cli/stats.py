"""wcrt stats"""

from wcrt.cli.options import AsJson, Column, Decimal, Length, Paths, Task, Unit, print_json, read_runs


def stats(
    paths: Paths,
    as_json: AsJson = False,
    task: Task = None,
    column: Column = None,
    unit: Unit = None,
    decimal: Decimal = None,
    length: Length = None,
) -> None:
    """Print the worst case, percentiles and misses of each run or file."""
    runs = read_runs(paths, unit, column, decimal, length, task)
    if as_json:
        from wcrt.report.export import run_json

        print_json([run_json(run) for run in runs])
    else:
        from wcrt.report.text.terminal import print_run

        for run in runs:
            print_run(run)
