_target_: sqdl.quantifiers.trees.QuantificationTrees
criterion: cqb # or eb
columns: 200
bins: 8
