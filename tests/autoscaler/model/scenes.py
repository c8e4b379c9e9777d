"""A pool to begin from, and what became of its workers."""

from flockyard.spec.settings import Limit
from tests.autoscaler.model.world import Kind, World


def pool_of(machines, jobs=0, seconds=400, budget=None, **limit):
    """Warm machines of release `a`, of which some run a job that fills them."""
    limit = Limit(**{"min": machines, "max": machines} | limit)
    world = World(kinds={"small": Kind(2, 4000, 0.1)}, limit=limit, budget=budget)
    world.deploy("a")
    running = world.submit(jobs, cpus=2, seconds=seconds)
    world.until(lambda: len(world.workers()) == machines and all(job.started for job in running))
    world.run(90)
    return world


def closed(world):
    return [worker for worker in world.workers() if worker.closed_by]


def drained(world):
    return [each.subject for each in world.noted("drain") if not each.error]
