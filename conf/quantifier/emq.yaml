_target_: sqdl.quantifiers.likelihood.Emq
recalibrate: null # true, false, or null for only a classifier whose mean answer is off
