# shellcheck shell=bash
# Read by the launchers in bin/: where Flink and Spark are installed.
FLINK_HOME="${FLINK_HOME:-/opt/flink}"
SPARK_HOME="${SPARK_HOME:-/opt/spark}"
