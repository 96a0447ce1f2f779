psigan: psigan
# Boxes across the hypercube, and the jobs that share them.
runs: 200
shards: 20
particles: 128
box_size: 250
dataset_options: --seed 1
train_options: --preset compact --steps 5000 --seed 1
simulation_threads: 2
training_threads: 12
