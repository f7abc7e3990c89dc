"""Runs an array, a job that fails, one that checkpoints at its time limit, and one that is cancelled."""
import os
import time

import submitit


def square(n):
    return n * n, len(os.environ["TESSEL_GPU_UUIDS"].split(","))


class Counter:
    """Counts until it has been through a checkpoint."""

    step = 0

    def __call__(self):
        if self.step > 0:
            return int(os.environ["SLURM_RESTART_COUNT"])
        while True:
            self.step += 1
            time.sleep(0.1)

    def checkpoint(self):
        return submitit.helpers.DelayedSubmission(self)


def final_state(job):
    while job.get_info(mode="force").get("State") in (None, "PENDING", "RUNNING", "COMPLETING"):
        time.sleep(0.1)
    return job.state


if __name__ == "__main__":
    executor = submitit.AutoExecutor(folder="logs/%j")
    print("cluster", executor.cluster)
    # The warning comes after 15 s.
    executor.update_parameters(timeout_min=1, gpus_per_node=1, mem_gb=1, slurm_array_parallelism=2, slurm_signal_delay_s=45)
    counter = executor.submit(Counter())
    members = executor.map_array(square, range(4))
    squares, gpus = zip(*(member.result() for member in members))
    print("array", list(squares), "on", *set(gpus), "GPU each, all", *{final_state(member) for member in members})

    failing = executor.submit(lambda: 1 / 0)
    cause = "division by zero" if "division by zero" in str(failing.exception()) else failing.exception()
    print("failure", final_state(failing) + ":", cause)
    print("resumed with", counter.result(), "restart from a step above 0")

    endless = executor.submit(time.sleep, 3600)
    endless.cancel()
    print("cancelled", final_state(endless))
    print("version", submitit.__version__)
