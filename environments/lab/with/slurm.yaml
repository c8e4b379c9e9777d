# What `flockyard lab up --with slurm` adds to the environment's files.
release:
  pilots:
    campus: {site: campus, cores: 2, memory: 7 GiB, disk: 2 GiB, wall_time: 1h, idle: 15s, pending: 60s}

settings:
  network: {layout: inbound}
  sites:
    campus:
      addresses: 192.0.2.129
      slurm: {}
  limits:
    campus: {max: 1}
