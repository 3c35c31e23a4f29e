# A small CNN on Fashion-MNIST.
model_dir: runs/fashion
train_data: data/fashion/train-images-idx3-ubyte.gz
eval_data: data/fashion/t10k-images-idx3-ubyte.gz
model: fashion_cnn
optimizer: adam
learning_rate: 0.001
train_batch_size: 16
eval_batch_size: 400
num_epochs: 3
save_checkpoints_steps: 1250
log_every_steps: 1250
