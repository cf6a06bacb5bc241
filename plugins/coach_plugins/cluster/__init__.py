"""Runs a campaign's tasks on the workers of a dask.distributed cluster.

`pool` is the coordinator's side. `seats` runs in each dask worker, and passes messages to a `host`:
a process of its own, because a worker that confines itself would cut dask off from its scheduler.
"""
