#!/usr/bin/env bash
# Compares the public API with public_api.txt. With --refresh, rewrites that.
source "$(dirname "$0")/places.sh"
cd "$checkout"

listing=tests/system/packaging/public_api.txt
# Debian's bindings of libclang are for its own Python.
current=$(/usr/bin/python3 -B tests/system/packaging/list_api.py -isystem "$cuda/include" -isystem "$cuda/include/cccl" "${interop_includes[@]}" |
    sed "s/ = $cuda_version\$/ = CUDA_VERSION/")
if [ "${1:-}" = --refresh ]; then
    echo "$current" >$listing
elif ! diff --unified=0 $listing - <<<"$current"; then
    fail "the public API differs from $listing." \
        "A line with - has gone or changed, which may break a user's program: if so, CHANGELOG.md needs the upgrade step." \
        "If all is as you meant, run tests/system/packaging/public_api.sh --refresh"
fi
