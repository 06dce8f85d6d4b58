# Sourced from the top of the checkout: installs the pinned tools of the Python and JavaScript
# examples, outside the checkout, and again whenever the pins change.
# shellcheck source=scripts/tools.sh
source scripts/tools.sh
python_tools="$tools/example-python"
js_tools="$tools/example-js"

need-python-tools() {
    local pins=examples/plugins/python/requirements.txt
    cmp -s $pins "$python_tools/installed" && return
    python3 -m venv --clear "$python_tools"
    "$python_tools/bin/pip" install --quiet --disable-pip-version-check --requirement $pins >&2
    cp $pins "$python_tools/installed"
}

need-js-tools() {
    local pins=examples/plugins/js/package-lock.json
    cmp -s $pins "$js_tools/installed" && return
    mkdir -p "$js_tools"
    cp examples/plugins/js/package.json $pins "$js_tools"
    (cd "$js_tools" && npm ci --no-audit --no-fund >&2)
    cp $pins "$js_tools/installed"
}
