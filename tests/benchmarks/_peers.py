"""One peer's answer to the benchmark query, run by that peer's own Python: _peers.py NAME FILE.parquet RUNS

Prints the seconds of each run as JSON. Each peer keeps at most 4 regions of a user and 5 rows in each.
"""

import json
import sys
import time

REGIONS = [f"R{index:02d}" for index in range(50)]
GROUPS, ROWS = 4, 5


def with_opendp(path):
    import opendp.prelude as dp
    import polars as pl
    import pyarrow.parquet as pq

    dp.enable_features("contrib")
    size = pq.read_metadata(path).num_rows

    def answer():
        context = dp.Context.compositor(
            data=pl.scan_parquet(path),
            privacy_unit=dp.unit_of(contributions=1, identifier="user_id"),
            privacy_loss=dp.loss_of(epsilon=1.0),
            split_evenly_over=1,
            margins=[dp.polars.Margin(max_length=size)],
        )
        query = (
            context.query()
            .truncate_per_group(ROWS, by=["region"])
            # Its ranks start at 1 and must be below the limit. Keeping a sample fails with the Polars that it pins.
            .truncate_num_groups(GROUPS + 1, by=["region"], keep="first")
            .group_by("region")
            .agg(dp.len(), pl.col("amount").fill_nan(0.0).fill_null(0.0).dp.sum((0.0, 500.0)))
            .with_keys(pl.LazyFrame({"region": REGIONS}))
        )
        # The mean is the one total over the other, which costs OpenDP no further pass.
        return len(query.release().collect().with_columns(mean=pl.col("amount") / pl.col("len")))

    return answer


def with_pipeline_dp(path):
    import pipeline_dp as dp
    import pyarrow.parquet as pq

    # Turning the file into Python rows is not timed.
    rows = list(zip(*(column.to_pylist() for column in pq.read_table(path).columns), strict=True))

    def answer():
        budget = dp.NaiveBudgetAccountant(total_epsilon=1, total_delta=0)
        parameters = dp.AggregateParams(
            metrics=[dp.Metrics.COUNT, dp.Metrics.SUM, dp.Metrics.MEAN],
            noise_kind=dp.NoiseKind.LAPLACE,
            max_partitions_contributed=GROUPS,
            max_contributions_per_partition=ROWS,
            min_value=0,
            max_value=500,
        )
        fields = dp.DataExtractors(lambda row: row[0], lambda row: row[1], lambda row: row[2])
        result = dp.DPEngine(budget, dp.LocalBackend()).aggregate(rows, parameters, fields, public_partitions=REGIONS)
        budget.compute_budgets()
        return len(list(result))

    return answer


if __name__ == "__main__":
    answer, times = {"opendp": with_opendp, "pipeline-dp": with_pipeline_dp}[sys.argv[1]](sys.argv[2]), []
    for _ in range(int(sys.argv[3])):
        started = time.perf_counter()
        if answer() != len(REGIONS):
            sys.exit("The peer did not answer for every region.")
        times.append(time.perf_counter() - started)
    print(json.dumps({"peer": times}))
