"""`flockyard snapshot-volume`."""

from typing import Annotated

import typer

from flockyard.cli.arguments import Env
from flockyard.spec.errors import UserError


def snapshot_volume(
    env: Env,
    cluster: Annotated[str, typer.Argument(help="One of the environment's Slurm clusters.")],
    keep: Annotated[int, typer.Option(min=1, help="Delete all but this many of the newest.")] = 7,
    only_list: Annotated[bool, typer.Option("--list", help="Take and delete none.")] = False,
) -> None:
    """Take a snapshot of a Slurm cluster's homes, queue and accounts."""
    from flockyard.cli.remote import reach
    from flockyard.cli.tables import print_table
    from flockyard.openstack.cloud import connected, prefix_of
    from flockyard.openstack.snapshots import Snapshots

    deployment = reach(env)
    clusters = deployment.settings.clusters
    if not (settings := clusters.get(name := cluster.lower())):
        raise UserError(f"{env} has no cluster {cluster}. It has: {', '.join(clusters) or 'none'}")
    with connected(settings.cloud) as connection:
        snapshots = Snapshots(connection, prefix_of(deployment.name, name))
        deleted: list[str] = []
        if not only_list:
            print(f"Took the snapshot {snapshots.take()}.", flush=True)
            deleted = snapshots.thin_out(keep, settings.volume_history)
            for each in deleted:
                print(f"Deleted the snapshot {each}.")
        kept = [each for each in snapshots.listed() if each.id not in deleted]
    rows = [(each.id, each.created_at[:19].replace("T", " "), each.status) for each in kept]
    print_table(["Snapshot", "Taken (UTC)", "Status"], rows)
    history = ", ".join([*settings.volume_history, "SNAPSHOT"])
    remedy = f"To restore one, stop the controller and deploy `volume_history: [{history}]`."
    print(f"\n{remedy}" if kept else f"{name} has no snapshot.")
