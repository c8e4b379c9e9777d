"""A negotiation cycle, under condor_config/collector.conf.j2. It knows nothing of any plan."""

import heapq

from flockyard.planner.market import CPUS, GPUS, MEMORY
from flockyard.simulator.machines import Machine, Room
from flockyard.simulator.pool import Pool
from flockyard.simulator.queue import User


def rank(room: Room) -> float:
    """NEGOTIATOR_PRE_JOB_RANK. A job flocks only if its home has no room."""
    kind, free = room
    busy = free != kind.size
    cloud = 1e10 * busy - 1e11 * kind.size[GPUS] + 2e10 * kind.pilot
    return 1e14 * kind.home + cloud - 1e7 * free[CPUS] - free[MEMORY]


def negotiate(pool: Pool) -> None:
    """Each machine is handed out once a cycle, and its schedd fills it with that user's jobs."""
    machines, now = pool.machines, pool.now
    rooms = sorted(machines.offers, key=rank, reverse=True)
    matched: list[Machine] = []
    for user in sorted(pool.queue.users, key=lambda user: user.priority(now)) if rooms else ():
        _serve(pool, user, rooms, matched)
    for machine in matched:
        machines.offer(machine)
    pool.for_negotiator = bool(matched)


def _serve(pool: Pool, user: User, rooms: list[Room], matched: list[Machine]) -> None:
    offers = pool.machines.offers
    turns = [(jobs[0].number, shape) for shape, jobs in user.idle.items()]
    heapq.heapify(turns)
    while turns and rooms:
        number, shape = heapq.heappop(turns)
        if shape in user.idle and (job := user.idle[shape][0]).number == number:
            room = next((room for room in rooms if pool.may_start(job, *room)), None)
            if room is None:
                continue
            matched.append(machine := offers[room][0])
            pool.machines.withdraw(machine)
            if room not in offers:
                rooms.remove(room)
            pool.start(job, machine)
            _fill(pool, user, machine)
        if shape in user.idle:
            heapq.heappush(turns, (user.idle[shape][0].number, shape))


def _fill(pool: Pool, user: User, machine: Machine) -> None:
    while machine.free[CPUS] and (
        job := user.oldest(lambda job: pool.may_start(job, machine.kind, machine.free))
    ):
        pool.start(job, machine)
