# InceptionV3 on records in DeepVariant's format. For Nadam, replace the optimizer's four lines
# with `optimizer: nadam`.
model_dir: runs/deepvariant
train_data: data/pileups/train.pbtxt
eval_data: data/pileups/tune.pbtxt
model: inception_v3
label_smoothing: 0.01
optimizer: rmsprop
rho: 0.9
momentum: 0.9
epsilon: 1.0
learning_rate: 0.01
schedule: exponential
decay_rate: 0.94
decay_epochs: 2
staircase: true
warmup_steps: 50
warmup_start: 0.001
train_batch_size: 16
num_epochs: 8
save_checkpoints_steps: 200
