"""Runs tasks in a SlurmProvider's block, and prints what the provider makes of the job's states."""
import parsl
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SrunLauncher
from parsl.providers import SlurmProvider


@parsl.python_app
def square(n):
    return n * n


@parsl.python_app
def place():
    import os
    return os.environ["SLURM_JOB_ID"], os.environ["TESSEL_GPU_UUIDS"], os.environ["SLURMD_NODENAME"]


def states(provider, jobs):
    return " ".join(status.state.name for status in provider.status(jobs))


if __name__ == "__main__":
    provider = SlurmProvider(partition="default", account="lab", walltime="00:10:00", launcher=SrunLauncher())
    executor = HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=1, provider=provider)
    with parsl.load(parsl.Config(executors=[executor], usage_tracking=0, strategy="none")):
        print("sum", sum(task.result() for task in [square(n) for n in range(100)]))
        job, gpu, nodes = place().result()
        print(job, gpu, nodes)
        # The first block has the whole node, so this waits.
        second = provider.submit("true", 1)
        print(states(provider, [job, second]))
        print(provider.cancel([second]), states(provider, [job, second]))
    print("version", parsl.__version__)
