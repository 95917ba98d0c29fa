_target_: sqdl.quantifiers.counting.AdjustedCount
