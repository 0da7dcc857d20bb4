#!/usr/bin/env bash
# The kiosk's one X client: Chromium on the console, filling the screen.
set -euo pipefail

url=${CONSOLE_URL:-http://127.0.0.1:8642/}
browser=$(command -v chromium chromium-browser | head -n 1) || true
[[ $browser ]] || { echo "Error: install Chromium." >&2; exit 1; }

xset s off -dpms || true
# Without a window manager, nothing else would give the window its size.
size=$(xrandr | sed -nE 's/.*current ([0-9]+) x ([0-9]+).*/\1,\2/p')

# The browser's own error page would never try again. The console's page does, once it is up.
[[ $url =~ //([^/:]+):([0-9]+) ]] || { echo "Error: CONSOLE_URL needs a host and a port." >&2; exit 1; }
until (: <"/dev/tcp/${BASH_REMATCH[1]}/${BASH_REMATCH[2]}") 2>/dev/null; do sleep 1; done

exec "$browser" --kiosk --window-position=0,0 --window-size="$size" --no-first-run --noerrdialogs \
    --disable-background-networking --disable-component-update --disable-sync --disable-pinch \
    --disable-features=Translate --hide-crash-restore-bubble --password-store=basic "$@" "$url"
