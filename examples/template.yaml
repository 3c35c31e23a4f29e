# Google's TPUEstimator template: its CNN, on generated images.
model_dir: runs/template
model: template_cnn
optimizer: rmsprop
learning_rate: 0.05
train_batch_size: 16
max_steps: 1000
