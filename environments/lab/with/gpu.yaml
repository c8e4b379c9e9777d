# What `flockyard lab up --with gpu` adds to the environment's files.
release:
  workers:
    gpu:
      instance_types: [g4dn.xlarge]
      image: {name: flockyard-lab-debian-13}
      disk: 20 GiB
      idle: 10s
      boot: 90s
      containers: true

settings:
  limits:
    gpu: {max: 2}

catalog:
  instance_types:
    g4dn.xlarge:
      cores: 4
      memory_gib: 16
      gpus: 1
      gpu_model: NVIDIA T4
      gpu_memory_gib: 16
      prices:
        linux: {on-demand: 0.526}
