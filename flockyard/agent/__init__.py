"""The site agent. It runs on Python 3.9 with no package installed, as in HTCondor's own image."""
