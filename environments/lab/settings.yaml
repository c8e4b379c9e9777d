# yaml-language-server: $schema=../../schemas/settings.json
version: 1
name: lab
aws: {account: "123456789012", region: us-east-1}

homes:
  office: {addresses: [203.0.113.0/28]}

budget: {per_hour: 2}

limits:
  linux: {max: 4}

alarms: {email: admin@example.org}

# Much shorter than the defaults, so that there is little to wait for.
intervals:
  update: 4s
  demand: 4s
  loop: 3s
  loop_when_empty: 5s
  backoff: 30s
  silent_schedd: 30s
  dead_man: 90s
