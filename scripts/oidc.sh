#!/bin/sh
# Usage, from the top of the checkout, after install.sh: oidc.sh
# Installs the OpenID Connect provider that the browser tests sign in with. It needs an older Authlib than Fivelock
# runs on, so it has an environment of its own.
set -eu

wanted="oidc-provider-mock==0.3.4 authlib==1.6.12"
stamp=.venv/oidc/installed

[ "$(cat "$stamp" 2>/dev/null || true)" != "$wanted" ] || exit 0
.venv/bin/python -m venv --clear .venv/oidc
# shellcheck disable=SC2086
sh scripts/packages.sh .venv/oidc $wanted
echo "$wanted" >"$stamp"
