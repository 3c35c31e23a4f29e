# A Transformer predicts each line's next byte. The padding after a line is masked.
model_dir: runs/language_model
train_data: data/text/train.txt
eval_data: data/text/test.txt
sequence_length: 80
model: transformer_lm
head: tokens
mask_id: 0
optimizer: adamw
clip_norm: 1
learning_rate: 0.003
schedule: cosine
warmup_steps: 50
train_batch_size: 32
max_steps: 600
save_checkpoints_steps: 300
