_target_: sqdl.quantifiers.counting.Count
