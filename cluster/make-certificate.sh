#!/bin/sh
# Writes tls/tls.crt and tls/tls.key beside this script, or in the folder given.
# The client, the scheduler and the workers share them. Whoever holds the key can use the cluster.
set -eu
folder=${1:-$(dirname "$0")/tls}
if [ -e "$folder/tls.key" ]; then
    echo "$folder/tls.key is there already" >&2
    exit 1
fi
mkdir -p "$folder"
umask 077
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 365 \
    -subj /CN=daskspk -keyout "$folder/tls.key" -out "$folder/tls.crt"
