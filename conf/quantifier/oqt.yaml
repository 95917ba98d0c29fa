_target_: sqdl.quantifiers.ordinal_tree.OrdinalTree
C: 3.0
