_target_: sqdl.features.combined.Selected
method: chi2
keep: null # how many features to keep; null only ranks them
