# ResNet-18 on 1,000 of Fashion-MNIST's pictures, which make_data.py writes into class folders.
model_dir: runs/resnet
model: resnet18
pretrained: timm/resnet18.a1_in1k
train_data: data/articles/train
eval_data: data/articles/test
image_size: 112
augment: crop,flip
log_every_steps: 25
