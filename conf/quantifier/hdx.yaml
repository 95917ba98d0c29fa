_target_: sqdl.quantifiers.feature_matching.Hdx
columns: 100 # the features of highest information gain
bins: 6
