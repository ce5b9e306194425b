#!/bin/sh
# Usage, from the top of the checkout: packages.sh ENVIRONMENT ARGUMENTS...
# Installs packages into a virtual environment, with uv where that works, as it is several times quicker than pip.
set -eu

python=$1/bin/python
shift
pip="$python -m pip install --quiet --disable-pip-version-check"

# uv does not read pip's settings, so it would pass by an index that someone has chosen.
case $("$python" -m pip config list 2>/dev/null || true) in
*.index-url=* | *.no-index=*) ;;
*)
    [ -x .venv/bin/uv ] || .venv/bin/python -m pip install --quiet --disable-pip-version-check uv || true
    if [ -x .venv/bin/uv ] && .venv/bin/uv pip install --quiet --python "$python" "$@"; then exit 0; fi
    ;;
esac
exec $pip "$@"
