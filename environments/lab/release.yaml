# yaml-language-server: $schema=../../schemas/release.json
version: 1
htcondor: "23.9"  # Debian 13's, which the lab's image already has

collector:
  image: {name: flockyard-lab-debian-13}

workers:
  linux:
    instance_types: [c7i.large, r7i.large]
    image: {name: flockyard-lab-debian-13}
    disk: 20 GiB
    idle: 10s
    boot: 90s
