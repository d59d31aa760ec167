"""The peer of `wcrt stats`: one streaming scan of a run's chunks for the same quantiles."""

import sys

import polars as pl

run, *quantiles = sys.argv[1:]
duration = pl.col("duration_ns")
wanted = [duration.quantile(float(quantile), "higher").alias(quantile) for quantile in quantiles]
scan = pl.scan_csv(f"{run}/samples/cycles/*.csv.gz")
print(scan.select(duration.max(), pl.len(), *wanted).collect(engine="streaming").row(0))
