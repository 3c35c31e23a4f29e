# BERT-Base on the film reviews that make_reviews.py writes, cut down to suit a CPU.
model_dir: runs/bert
model: bert
pretrained: google-bert/bert-base-uncased
train_data: data/reviews/train.csv
eval_data: data/reviews/dev.csv
text_column: text
sequence_length: 48
limit: 2000
num_epochs: 1
train_batch_size: 16
eval_batch_size: 64
log_every_steps: 25
