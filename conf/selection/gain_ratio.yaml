_target_: sqdl.features.combined.Selected
method: gain_ratio
keep: null # how many features to keep; null only ranks them
