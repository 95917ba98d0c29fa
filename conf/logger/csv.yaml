_target_: sqdl.training.loggers.Csv
