_target_: sqdl.quantifiers.likelihood.Emq
recalibrate: false
