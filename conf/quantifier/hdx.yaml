_target_: sqdl.quantifiers.methods.feature_matching.HDx
columns: 100 # the features of highest information gain
bins: 6
