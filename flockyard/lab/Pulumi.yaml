name: flockyard
description: The lab's copy of the project.
runtime: python
main: stacks
stackConfigDir: stacks
