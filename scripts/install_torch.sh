#!/bin/sh
# Install torch with the given pip. PyPI's build for Linux brings CUDA, which only a GPU needs.
set -eu
pip=$1
torch=$(grep '^torch==' "$(dirname "$0")/../constraints.txt")
source=""

if [ "$(uname)" != Linux ]; then
    echo "Setting up .venv: about 0.5 GB to download."
elif "$pip" config list | grep -E 'index-url|find-links' >/dev/null; then
    echo "Setting up .venv from pip's own sources: about 0.5 GB, and 3 GB more if torch has CUDA."
elif command -v nvidia-smi >/dev/null; then
    echo "Setting up .venv for an NVIDIA GPU: about 3.5 GB to download."
else
    echo "Setting up .venv for the CPU: about 0.5 GB to download."
    source="--index-url https://download.pytorch.org/whl/cpu"
fi
"$pip" install --quiet --no-deps $source "$torch"
