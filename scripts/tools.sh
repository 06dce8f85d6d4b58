# Sourced by the other scripts: where tools that the system lacks are kept, for this user.
tools="${XDG_CACHE_HOME:-$HOME/.cache}/rtunnel-tools"
PATH="$PATH:$tools/redis/bin:$tools/memcached/bin:$tools/maven/bin"
