# ENet marks each pixel of a Fashion-MNIST image as background, clothing, footwear or bag.
model_dir: runs/enet
train_data: data/masks/train
eval_data: data/masks/test
model: enet
head: segmentation
optimizer: adam
learning_rate: 0.005
train_batch_size: 32
microbatches: 2
eval_batch_size: 200
max_steps: 400
save_checkpoints_steps: 200
