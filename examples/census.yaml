# Wide & Deep on UCI's Adult table, which make_census.py writes.
model_dir: runs/census
train_data: data/census/train.csv
eval_data: data/census/test.csv
label_column: income
id_columns: [education, occupation, native_country]
bucket_columns: ["age:10"]
crosses: ["education+occupation:1000", "age+education+occupation:1000"]
model: wide_deep
train_batch_size: 128
eval_batch_size: 2048
num_epochs: 4
save_checkpoints_steps: 1000
log_every_steps: 250
