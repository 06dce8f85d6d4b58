# shellcheck shell=bash
# Read by the launchers in bin/: where Flink is installed.
FLINK_HOME="${FLINK_HOME:-/opt/flink}"
