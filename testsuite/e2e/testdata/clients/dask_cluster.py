"""Scales a PBSCluster, or with SCHEDULER=slurm a SLURMCluster, to two GPU workers, computes on both, and closes it."""
import os

import dask_jobqueue
from distributed import Client


def place():
    return os.getenv("PBS_JOBID") or os.environ["SLURM_JOB_ID"], os.environ["TESSEL_GPU_UUIDS"]


if __name__ == "__main__":
    if os.getenv("SCHEDULER") == "slurm":
        kind, gpu = dask_jobqueue.SLURMCluster, {"job_extra_directives": ["--gres=gpu:1"]}
    else:
        kind, gpu = dask_jobqueue.PBSCluster, {"resource_spec": "select=1:ncpus=1:mem=2GB:ngpus=1"}
    cluster = kind(
        cores=1, processes=1, memory="2GB", nanny=False, queue="workq", account="lab", log_directory="logs", **gpu,
        # Each process serves HTTP even with no dashboard, by default on every address.
        scheduler_options={"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    with cluster, Client(cluster) as client:
        cluster.scale(jobs=2)
        client.wait_for_workers(2)
        print("sum", sum(client.gather(client.map(lambda n: n * n, range(100)))))
        for job, gpu in sorted(client.run(place).values()):
            print(job, gpu)
    print("version", dask_jobqueue.__version__)
