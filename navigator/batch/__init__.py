"""One question for each of many traces, in worker processes here or on a Dask cluster.

`job.Batch` finds the traces and gives a `Result` for each, and `table` makes one table of those. This module
imports nothing, so that a Dask worker can load `relay` without the rest.
"""
