#!/usr/bin/env bash
# Takes SeaTunnel's arguments, and runs the job on Flink. One jar serves every version of Flink, so
# the launchers of the other families are links to this one.
set -euo pipefail
home="$(cd "$(dirname "$(readlink -f "$0")")/.." && pwd)"
# shellcheck source=config/seatunnel-env.sh
[ ! -f "$home/config/seatunnel-env.sh" ] || source "$home/config/seatunnel-env.sh"
export FLINK_HOME

for rtunnel in "$home/bin/rtunnel" "$home/target/release/rtunnel" "$(command -v rtunnel || true)"; do
    [ ! -x "$rtunnel" ] || exec "$rtunnel" run --engine flink "${@:---help}"
done
echo "error: rtunnel is neither in $home/bin nor on PATH; in a checkout, run \`make flink\`" >&2
exit 2
