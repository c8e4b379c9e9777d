#!/bin/sh
# The sandbox has no network to filter. The lab's tests load the rules for real.
