#!/usr/bin/env bash
# One unattended job that runs a workflow on its own cores:
#
#     sbatch cluster/run.sbatch WORKFLOW [any option of `fgbench run`]
#
# Submit it with fgbench on the PATH. If the time limit ends it, submit it again, and it goes on
# where it stopped. You may queue several at once: jobs with one name run one after another.
#
#SBATCH --job-name=fgbench
#SBATCH --dependency=singleton
#SBATCH --nodes=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@30
#SBATCH --output=fgbench-%j.log
set -eu

case " $* " in
  *" --cluster"* | *" --scheduler"* | *" --workers"*) exec fgbench run "$@" ;;
  *) exec fgbench run "$@" --workers "$SLURM_CPUS_PER_TASK" ;;
esac
