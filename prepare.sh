#!/bin/sh
# Builds the package when npm installs it from a clone or a Git URL.
set -eu

# For `npm install --global GIT_URL`, npm means to install the build's tools in a temporary clone, and to unpack what was
# built in an empty folder. But it passes `--global` on, so it installs no tool, and makes that folder a link to the clone.
if [ ! -e node_modules ]; then
  npm ci --global=false --location=project --prefix=. --include=dev --ignore-scripts
  link=$(npm root --global)/basefork
  if [ -n "${_PACOTE_NO_PREPARE_:-}" ] && [ "$link" -ef . ]; then
    rm "$link"
    mkdir "$link"
    exit
  fi
fi
npm run build
