_target_: sqdl.quantifiers.methods.likelihood.EMQ
recalibrate: null # true, false, or null for only a classifier whose mean answer is off
