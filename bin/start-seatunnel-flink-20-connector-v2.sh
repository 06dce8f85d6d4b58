#!/usr/bin/env bash
# Takes SeaTunnel's arguments, and runs the job on Flink. One jar serves every version of Flink, so
# the launchers of the other families are links to this one.
exec "$(dirname "$(readlink -f "$0")")/run-on.sh" flink "$@"
