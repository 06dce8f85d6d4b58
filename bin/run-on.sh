#!/usr/bin/env bash
# run-on.sh ENGINE ARGUMENT...: what the launchers beside it have in common.
set -euo pipefail
home="$(cd "$(dirname "$(readlink -f "$0")")/.." && pwd)"
engine=$1
shift
# shellcheck source=config/seatunnel-env.sh
[ ! -f "$home/config/seatunnel-env.sh" ] || source "$home/config/seatunnel-env.sh"
export FLINK_HOME SPARK_HOME

for rtunnel in "$home/bin/rtunnel" "$home/target/release/rtunnel" "$(command -v rtunnel || true)"; do
    [ ! -x "$rtunnel" ] || exec "$rtunnel" run --engine "$engine" "${@:---help}"
done
echo "error: rtunnel is neither in $home/bin nor on PATH; in a checkout, run \`make $engine\`" >&2
exit 2
