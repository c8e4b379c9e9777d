"""`flockyard demo`."""

from flockyard.cli.lab import With, additions, lab_client


def demo(sites: With = "") -> None:
    """Watch jobs burst from a full home to workers that appear, run them and go. Needs root."""
    client = lab_client()
    from flockyard.lab.demo.story import run_demo

    run_demo(client, additions(sites))
