"""The policy pack. This folder is what `--policy-pack` takes."""
