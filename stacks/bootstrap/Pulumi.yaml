name: flockyard-bootstrap
description: What CI needs to deploy environments/STACK. An administrator runs it, never CI.
runtime: python
# There is no bucket yet. This state holds no secret: commit it.
backend:
  url: file://.
