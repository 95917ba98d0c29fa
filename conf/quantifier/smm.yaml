# Matching the mean score is the problem that PACC solves.
_target_: sqdl.quantifiers.counting.AdjustedCount
soft: true
