_target_: sqdl.training.settings.Training
max_epochs: null # by default model.max_epochs
patience: null # by default 3 with folds, whose scores are steadier, and else 5
monitor: val/error
folds: 5
validation_size: null # for a network, one split of this size in place of folds
max_heldout_posts: 40000
accelerator: cpu
devices: 1
strategy: auto
precision: auto # mixed where the hardware has it
lightning: {} # further arguments of Lightning's Trainer
