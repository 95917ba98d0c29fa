_target_: sqdl.features.combined.Selected
method: relieff
keep: null # how many features to keep; null only ranks them
