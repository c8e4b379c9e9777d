# yaml-language-server: $schema=../../schemas/catalog.json
# List prices, from which the lab tells what a run would have cost.
version: 1
region: us-east-1
instance_types:
  c7i.large:
    cores: 2
    memory_gib: 4
    prices:
      linux: {on-demand: 0.08925}
      windows: {on-demand: 0.18125}
  r7i.large:
    cores: 2
    memory_gib: 16
    prices:
      linux: {on-demand: 0.1323}
      windows: {on-demand: 0.2243}
  t3.small:
    cores: 2
    memory_gib: 2
    prices:
      linux: {on-demand: 0.0208}
