# A profile for snakemake-executor-plugin-slurm. Add your slurm_account and slurm_partition to the resources.
executor: slurm
jobs: 200
latency-wait: 60
# A job that runs out of time is started again, and goes on from what it has finished.
retries: 3
rerun-incomplete: true
default-resources:
  runtime: 240
  mem_mb: 4000
