#!/usr/bin/env bash
# Joins the shards in FOLDER into FOLDER/result: merge.sbatch FOLDER
#SBATCH --job-name=collsim-merge
#SBATCH --cpus-per-task=8
#SBATCH --mem=10G
#SBATCH --time=1:00:00
set -euo pipefail
folder=${1:?name the folder of the shards}
exec collsim merge "$folder"/shard.*.jsonl -o "$folder/result"
