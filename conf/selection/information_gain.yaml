_target_: sqdl.features.combined.Selected
method: information_gain
keep: null # how many features to keep; null only ranks them
