"""The batch run on Dask: plan, tile task, cluster and driver loop.

`batch.py` and all that it imports leave Dask until the driver connects: the workers prepare meanwhile.
"""
