_target_: sqdl.models.dbn.Dbn
hidden_sizes: [300, 300, 300]
pretrain_epochs: 5
pretrain_lr: 0.05
max_inputs: 2000
dropout: 0.3
batch_size: 64
optimizer: adamw
lr: 0.001
weight_decay: 0.01
schedule: constant
balance: 0.0
averaged_epochs: 0.0
max_epochs: 30
