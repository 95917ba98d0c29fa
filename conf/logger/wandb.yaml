_target_: sqdl.training.loggers.Wandb
project: sqdl
entity: null
group: null # by default the sweep
tags: []
mode: null # online with a key, offline without
log_model: false
