# yaml-language-server: $schema=../../schemas/catalog.json
# List prices to start from. `flockyard catalog prod` replaces them with today's, spot included.
version: 1
region: us-east-1
instance_types:
  c7i.2xlarge:
    cores: 8
    memory_gib: 16
    prices:
      linux: {on-demand: 0.357}
      windows: {on-demand: 0.725}
  c7i.large:
    cores: 2
    memory_gib: 4
    prices:
      linux: {on-demand: 0.08925}
      windows: {on-demand: 0.18125}
  m7a.medium:
    cores: 1
    memory_gib: 4
    prices:
      windows: {on-demand: 0.10396}
  m7i.large:
    cores: 2
    memory_gib: 8
    prices:
      linux: {on-demand: 0.1008}
      windows: {on-demand: 0.1928}
  r7i.2xlarge:
    cores: 8
    memory_gib: 64
    prices:
      linux: {on-demand: 0.5292}
      windows: {on-demand: 0.8972}
  r7i.large:
    cores: 2
    memory_gib: 16
    prices:
      linux: {on-demand: 0.1323}
      windows: {on-demand: 0.2243}
  t3.micro:
    cores: 2
    memory_gib: 1
    prices:
      linux: {on-demand: 0.0104}
  t3.small:
    cores: 2
    memory_gib: 2
    prices:
      linux: {on-demand: 0.0208}
