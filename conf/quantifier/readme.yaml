_target_: sqdl.quantifiers.methods.feature_matching.ReadMe
subsets: 50
subset_size: 8
columns: 60 # the features of highest information gain
