#!/bin/sh
# NVIDIA's tool, for one A100 whose state lies beside this file.
cd "$(dirname "$0")" || exit
case $* in
"-mig 1") [ -e needs-reboot ] || touch enabled ;;
*mig.mode*) if [ -e enabled ]; then echo "Enabled, Enabled"; else echo "Disabled, Enabled"; fi ;;
"mig -cgi 3g.20gb -C") [ -e enabled ] && { mkdir slice-1 || mkdir slice-2; } 2>/dev/null ;;
*compute_cap*) echo 8.0 ;;
-q) echo "CUDA Version                              : 12.8" ;;
*) exit 2 ;;
esac
