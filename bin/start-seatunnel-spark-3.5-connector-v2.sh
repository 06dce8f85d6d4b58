#!/usr/bin/env bash
# Takes SeaTunnel's arguments, and runs the job on Spark. One jar serves every version of Spark, so
# the launcher of the other family is a link to this one.
set -euo pipefail
home="$(cd "$(dirname "$(readlink -f "$0")")/.." && pwd)"
# shellcheck source=config/seatunnel-env.sh
[ ! -f "$home/config/seatunnel-env.sh" ] || source "$home/config/seatunnel-env.sh"
export SPARK_HOME

for rtunnel in "$home/bin/rtunnel" "$home/target/release/rtunnel" "$(command -v rtunnel || true)"; do
    [ ! -x "$rtunnel" ] || exec "$rtunnel" run --engine spark "${@:---help}"
done
echo "error: rtunnel is neither in $home/bin nor on PATH; in a checkout, run \`make spark\`" >&2
exit 2
