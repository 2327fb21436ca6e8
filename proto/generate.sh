#!/bin/sh
# Writes the Python code for the .proto files into the given folder (default: the wire package).
# An old generator is used on purpose: its output loads on every protobuf runtime that we support.
set -eu
cd "$(dirname "$0")/.."
out=${1:-core/greenroom_core/wire}
if ! .protoc/bin/python -c 'import grpc_tools' 2>/dev/null; then
    "${PYTHON:-python3}" -m venv .protoc
    .protoc/bin/pip install --quiet grpcio-tools==1.62.3
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
.protoc/bin/python -W ignore -m grpc_tools.protoc -Iproto --python_out="$scratch" --pyi_out="$scratch" \
    proto/greenroom/v1/*.proto
for file in "$scratch"/greenroom/v1/*; do
    sed 's/^from greenroom\.v1 import/from greenroom_core.wire import/' "$file" >"$out/$(basename "$file")"
done
