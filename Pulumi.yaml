name: flockyard
description: An HTCondor pool that borrows machines. Each stack deploys environments/STACK.
runtime: python
main: stacks
stackConfigDir: stacks
