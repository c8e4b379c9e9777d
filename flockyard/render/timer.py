"""The files of scripts/node/home that a schedd's timer runs."""

TIMER = (
    "timer",
    "tools",
    "rejoin",
    "lost-jobs",
    "stopped-jobs",
    "shared-files",
    "script-paths",
    "tell-owners",
    "demand",
)
READER = ("script-paths.awk", "shell-words.awk", "stock.txt")
TIMER_ON_LINUX = (*(f"{name}.sh" for name in TIMER), *READER)
