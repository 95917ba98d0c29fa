_target_: sqdl.quantifiers.methods.trees.QTree
criterion: cqb # or eb
columns: 200
bins: 8
