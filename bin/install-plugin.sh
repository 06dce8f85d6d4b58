#!/usr/bin/env bash
# SeaTunnel's name for `rtunnel install-plugin`. SeaTunnel's script fetches its connectors when it is
# given nothing or a version; rtunnel's are inside the binary.
set -euo pipefail
home="$(cd "$(dirname "$(readlink -f "$0")")/.." && pwd)"
if [ $# = 0 ] || [[ $# = 1 && $1 =~ ^[0-9]+(\.[0-9]+)+(-[A-Za-z]+)?$ ]]; then
    [ -f "$home/config/plugin_config" ] && exec "$0" --from "$home/config/plugin_config"
    echo "The bundled plugins need no installing. To add another: $0 FILE.wasm, or $0 URL"
    exit
fi
for rtunnel in "$home/bin/rtunnel" "$home/target/release/rtunnel" "$(command -v rtunnel || true)"; do
    [ ! -x "$rtunnel" ] || exec "$rtunnel" install-plugin "$@"
done
echo "error: rtunnel is neither in $home/bin nor on PATH; in a checkout, run \`make build\`" >&2
exit 2
