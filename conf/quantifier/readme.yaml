_target_: sqdl.quantifiers.feature_matching.Readme
subsets: 50
subset_size: 8
columns: 60 # the features of highest information gain
