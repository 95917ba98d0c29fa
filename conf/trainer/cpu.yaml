_target_: sqdl.training.settings.Training
max_epochs: null # by default model.max_epochs
patience: 5
monitor: val/error
validation_size: 0.15 # for networks
folds: 5 # for scikit-learn models
max_heldout_posts: 40000
accelerator: cpu
devices: 1
strategy: auto
precision: auto # mixed where the hardware has it
lightning: {} # further arguments of Lightning's Trainer
