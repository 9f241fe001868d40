#!/usr/bin/env bash
# One shard of a sweep for each task of the array: shard.sbatch FOLDER COMMAND...
#SBATCH --job-name=collsim-shard
#SBATCH --array=1-8
#SBATCH --cpus-per-task=8
#SBATCH --mem=10G
#SBATCH --time=1:00:00
set -euo pipefail
folder=${1:?name a folder for the results, and then a command such as: tune allreduce}
shift
mkdir -p "$folder"
exec collsim "$@" --shard auto --results "$folder/shard.jsonl" --memory 8G
